import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { inspect } from 'node:util';
import { agentTool, defineAgent, openai, ToolError } from '../../src';
import { AgentClient, encryption, EncryptionError } from '../../src/client';
import { resolveConnection } from '../../src/connection';
import { startServer } from '../../src/embedded';
import { createWorker } from '../../src/worker';
import { spyTool, until } from '../support/harness';
import { ask, asks, failure, startModelServer, text } from '../support/model-server';

const newKey = () => randomBytes(32).toString('base64');
const [OLD, NEW] = [newKey(), newKey()];
const API_KEY = 'sk-never-stored-anywhere';
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-encryption-'));
const clients = [];
const workers = [];
const agents = new Map();
let server, models, encrypted;

beforeAll(async () => {
  [server, models] = await Promise.all([startServer({ dbFile: path.join(folder, 'temporal.db') }), startModelServer()]);
  encrypted = await serve({ encryptionKeys: [NEW, OLD] });
});
afterAll(async () => {
  await Promise.all(workers.map(({ worker, running }) => (worker.shutdown(), running)));
  await Promise.all([...clients.map((client) => client.close()), models.close()]);
  await server.stop();
  fs.rmSync(folder, { recursive: true });
});

const connect = async (options) =>
  clients[clients.push(await AgentClient.connect({ address: server.address, ...options })) - 1];
const register = (definition) =>
  agents.set(definition.name, defineAgent({ instructions: 'Do it.', ...definition })).get(definition.name);
/** Starts a worker, and returns the settings that a client of it needs. */
async function serve(options) {
  const settings = { address: server.address, taskQueue: randomUUID(), ...options };
  const worker = await createWorker({
    agents: [],
    resolveAgent: (name) => agents.get(name),
    logLevel: 'ERROR',
    drainTime: 100,
    ...settings,
  });
  workers.push({ worker, running: worker.run() });
  return settings;
}
const model = (script, options) =>
  openai(models.add(script).name, { baseURL: models.url, apiKey: API_KEY, retry: { initialDelay: 10 }, ...options });
async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** Every history as the server sends it, and the database with its write-ahead log. */
async function stored() {
  const { workflowService: service } = (await connect()).temporal;
  const { executions } = await service.listWorkflowExecutions({ namespace: 'default' });
  const replies = await Promise.all(
    executions.map(({ execution }) => service.getWorkflowExecutionHistory({ namespace: 'default', execution })),
  );
  const files = fs.readdirSync(folder).map((name) => fs.readFileSync(path.join(folder, name)));
  return {
    histories: Buffer.concat(replies.map((reply) => reply.constructor.encode(reply).finish())),
    database: Buffer.concat(files),
  };
}

const KINDS = [
  'input',
  'instructions',
  'context',
  'argument',
  'result',
  'toolError',
  'task',
  'answer',
  'reason',
  'streamed',
  'failure',
];

/** A run on a thread with a retry, an approval, a sub-agent and a broken stream, which then fails. */
async function eventfulRun(settings) {
  const secrets = Object.fromEntries(KINDS.map((kind) => [kind, `${kind}-${randomUUID()}`]));
  let stream;
  const streams = (response) => {
    stream = response.writeHead(200, { 'content-type': 'text/event-stream' });
    stream.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta: { content: secrets.streamed } }] })}\n\n`);
  };
  const flaky = (_, __, n) =>
    n === 1 ? Promise.reject(new ToolError('transient', secrets.toolError)) : secrets.result;
  const clerk = register({
    name: 'clerk',
    model: model([streams], { stream: true, retry: { attempts: 1 } }),
    fallbacks: [model([text(secrets.answer)])],
  });
  const args = { value: secrets.argument };
  register({
    name: 'keeper',
    instructions: secrets.instructions,
    model: model([
      asks(['look', args], ['near', args], ['pay', args], ['clerk', { task: secrets.task }]),
      failure(401, { message: `${secrets.failure}: ${API_KEY} is wrong` }),
    ]),
    tools: [
      spyTool('look', 'read', flaky, { retry: { initialDelay: 10 } }),
      spyTool('near', 'read', () => Promise.reject(new ToolError('transient', secrets.toolError)), {
        local: true,
        retry: { initialDelay: 10 },
      }),
      spyTool('pay', 'write', () => secrets.result, { needsApproval: true }),
      agentTool(clerk, { description: 'Helps.' }),
    ],
  });

  const client = await connect(settings);
  const run = await client.start('keeper', secrets.input, { thread: randomUUID(), context: { user: secrets.context } });
  const events = [];
  for await (const event of run.events()) {
    events.push(event);
    if (event.type === 'approval') await run.decide(event.approval.id, { type: 'approve', reason: secrets.reason });
    if (event.type === 'text') stream.destroy();
  }
  await expect(run.result()).rejects.toThrow(secrets.failure);
  const found = (bytes) => KINDS.filter((kind) => bytes.includes(secrets[kind]));
  expect(found(JSON.stringify([events, await run.request(1)]))).toEqual(KINDS.filter((kind) => kind !== 'context'));
  return { run, found };
}

test('with encryption off, Temporal stores the conversation and no API key', async () => {
  const { found } = await eventfulRun(await serve({}));
  const { histories, database } = await stored();
  expect(found(histories)).toEqual(expect.arrayContaining(KINDS.filter((kind) => kind !== 'streamed')));
  expect(found(database)).toEqual(KINDS);
  expect([histories.includes(API_KEY), database.includes(API_KEY)]).toEqual([false, false]);
});

test('with encryption on, no prompt, argument, result or failure message is in history or the database', async () => {
  const { run, found } = await eventfulRun(encrypted);
  const { histories, database } = await stored();
  expect([histories.includes(`${run.id}/1.4`), database.includes(run.id)]).toEqual([true, true]);
  expect([found(histories), found(database)]).toEqual([[], []]);
});

test('a run that was started with the old key goes on with the new one, and a wrong or missing key is named', async () => {
  const { taskQueue } = encrypted;
  const pay = spyTool('pay', 'write', () => 'paid', { needsApproval: true });
  register({ name: 'payer', model: model([ask('pay'), text('Done.')]), tools: [pay] });
  const { id } = await (await connect({ taskQueue, encryptionKeys: [OLD] })).start('payer', 'Pay.');
  const run = (await connect(encrypted)).get(id);
  const approval = await until(async () => (await run.approvals())[0]);
  // A person in the Temporal UI has no key.
  const keyless = await connect({ taskQueue });
  await keyless.temporal.workflow.getHandle(id).signal('decide', { approvalId: approval.id, type: 'approve' });
  expect((await (await connect({ encryptionKeys: [NEW] })).get(id).result()).output).toBe('Done.');
  expect((await all(run.events())).at(0).input).toBe('Pay.');

  const wrong = await connect({ taskQueue, encryptionKeys: [newKey()] });
  for (const [client, message] of [
    [wrong, /encrypted with key "\w{8}", which is not among the keys given/],
    [keyless, /encrypted, and no key was given/],
  ]) {
    const handle = client.get(run.id);
    for (const read of [
      () => handle.result(),
      () => handle.describe(),
      () => all(handle.events()),
      () => all(client.list()),
    ]) {
      await expect(read()).rejects.toMatchObject({ name: 'EncryptionError', message: expect.stringMatching(message) });
    }
  }
  const neighbour = await connect({ taskQueue: 'another-application' });
  expect((await all(neighbour.list())).map(({ id }) => id)).not.toContain(run.id);
});

test("a user's own codec is used for every payload, with the context that it was encoded in", async () => {
  const mask = (data) => Buffer.from(data ?? []).map((byte) => byte ^ 0x55);
  const label = ({ type, workflowId, activityId, isLocal }) =>
    Buffer.from([type, workflowId, activityId, isLocal].join());
  const codec = {
    encode: async (payloads, context) =>
      payloads.map(({ metadata, data }) => ({ metadata: { ...metadata, for: label(context) }, data: mask(data) })),
    decode: async (payloads, context) =>
      payloads.map(({ metadata: { for: sealed, ...metadata }, data }) => {
        if (!label(context).equals(sealed))
          throw new Error(`Encoded for ${Buffer.from(sealed)}, read for ${label(context)}.`);
        return { metadata, data: mask(data) };
      }),
  };
  const { found } = await eventfulRun(await serve({ dataConverter: { payloadCodecs: [codec] } }));
  // A codec alone does not reach failure messages.
  expect(found((await stored()).histories)).toEqual(['toolError', 'failure']);
});

describe('the codec', () => {
  const payload = { metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('"two\nlines"') };

  test('encrypts equal payloads differently, and notices a changed byte', async () => {
    const [codec] = encryption([OLD]).payloadCodecs;
    const [a, b] = await codec.encode([payload, payload]);
    expect(a.data).not.toEqual(b.data);
    expect(await codec.decode([a, payload])).toEqual([payload, payload]);
    b.data[20] ^= 1;
    await expect(codec.decode([b])).rejects.toThrow('damaged');
    await expect(codec.decode([{ ...a, data: Buffer.alloc(3) }])).rejects.toThrow(EncryptionError);
  });

  test("takes keys from the environment as people write them, comes after the user's codecs, and prints no key", async () => {
    const own = {};
    process.env.HOLDFAST_ENCRYPTION_KEYS = ` ${NEW}, ${OLD}\r\n`;
    const { dataConverter } = await resolveConnection({
      address: server.address,
      dataConverter: { payloadCodecs: [own] },
    }).finally(() => delete process.env.HOLDFAST_ENCRYPTION_KEYS);
    const [first, codec] = dataConverter.payloadCodecs;
    expect(first).toBe(own);
    expect(await codec.decode(await encryption([OLD]).payloadCodecs[0].encode([payload]))).toEqual([payload]);
    expect(inspect(codec, { showHidden: true, depth: null })).not.toMatch(/Buffer|secret/);
  });

  test.each([
    [[]],
    [['']],
    [['hunter2']],
    [[NEW, randomBytes(32).toString('hex')]],
    [[randomBytes(16).toString('base64')]],
  ])('refuses bad keys %# without printing them', (keys) => {
    const message = keys.length
      ? `Encryption key ${keys.length} is not 32 bytes in base64. Make one with: openssl rand -base64 32`
      : 'Expected a list of encryption keys. It needs at least one: openssl rand -base64 32';
    expect(() => encryption(keys)).toThrow(new EncryptionError(message));
  });
});
