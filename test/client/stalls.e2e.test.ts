import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { agentTool, defineAgent, openai } from '../../src';
import { AgentClient } from '../../src/client';
import { createWorker } from '../../src/worker';
import { useCli } from '../support/cli';
import { pending, spyTool, until } from '../support/harness';
import { ask, asks, startModelServer, text } from '../support/model-server';

const address = process.env.TEST_TEMPORAL_ADDRESS;
const root = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-stalls-'));
const folder = useCli();
const clients = [];
let models;
beforeAll(async () => {
  models = await startModelServer();
  // The workers log each failed task.
  jest.spyOn(process.stderr, 'write').mockReturnValue(true);
});
afterAll(async () => {
  jest.restoreAllMocks();
  await Promise.all([models.close(), ...clients.map((client) => client.close())]);
  fs.rmSync(root, { recursive: true, force: true });
});

const newKey = () => randomBytes(32).toString('base64');
const newStore = () => fs.mkdtempSync(path.join(root, 'store-'));

function agentOf(name, script, tools = []) {
  const model = openai(models.add(script).name, { baseURL: models.url, contextWindow: 4_000_000 });
  return defineAgent({ name, instructions: 'Do it.', model, tools });
}

/** A client on a queue of its own. Each worker is new, and so has nothing cached. */
async function setUp(settings, agents = agentOf('clerk', [text('Done.')])) {
  const where = { address, taskQueue: randomUUID() };
  const client = await AgentClient.connect({ ...where, ...settings });
  clients.push(client);
  const withWorker = async (own, work) =>
    (await createWorker({ ...where, ...own, agents, logLevel: 'ERROR', drainTime: 100 })).runUntil(work);
  return { client, withWorker };
}

/** A thread whose conversation is too large for history, so that its workflow needs a blob. */
async function largeThread() {
  const page = spyTool('page', 'read', () => randomBytes(30_000).toString('hex'), { repeatable: true });
  const pages = () => asks(...Array.from({ length: 6 }, (_, index) => ['page', { index }]));
  const clerk = agentOf('clerk', (_, index) => (index < 7 ? pages() : text('Done.')), [page]);
  const [blobStore, thread] = [newStore(), randomUUID()];
  const { client, withWorker } = await setUp({ blobStore }, clerk);
  await withWorker({ blobStore }, async () => (await client.start('clerk', 'Go.', { thread })).result());
  return { client, withWorker, blobStore, thread };
}

test('a run whose worker lacks its key says so, until a worker has the key', async () => {
  const [key, other] = [newKey(), newKey()];
  const { client, withWorker } = await setUp({ encryptionKeys: [key, other] });
  const run = await client.start('clerk', 'Go.');
  expect(await run.whyStalled()).toBeUndefined();

  const why = await withWorker({ encryptionKeys: [other] }, () => until(() => run.whyStalled()));
  expect(why).toMatch(new RegExp(`^A worker cannot go on with run "${run.id}": .*not among the keys given`));
  await withWorker({ encryptionKeys: [key] }, () => run.result());
  expect(await run.whyStalled()).toBeUndefined();
});

test('a client that lacks the key of the failure is told that', async () => {
  const { client, withWorker } = await setUp({ encryptionKeys: [newKey()] });
  const run = await client.start('clerk', 'Go.');
  const why = await withWorker({ encryptionKeys: [newKey()] }, () => until(() => run.whyStalled()));
  expect(why).toMatch(/^A worker cannot go on with run .*another key/);
});

test('a worker with no key is told the setting', async () => {
  const { client, withWorker } = await setUp({ encryptionKeys: [newKey()] });
  const run = await client.start('clerk', 'Go.');
  expect(await withWorker({}, () => until(() => run.whyStalled()))).toMatch(/HOLDFAST_ENCRYPTION_KEYS/);
});

test('a run at a thread whose blob is lost names the blob, also in the CLI, and goes on once it is restored', async () => {
  const { client, withWorker, blobStore, thread } = await largeThread();
  fs.renameSync(path.join(blobStore, 'default'), path.join(blobStore, 'lost'));
  const run = await client.start('clerk', 'Go.', { thread });
  const home = folder({}, { TEMPORAL_ADDRESS: address, HOLDFAST_BLOB_STORE: blobStore });

  await withWorker({ blobStore }, async () => {
    const why = await until(() => run.whyStalled());
    expect(why).toMatch(new RegExp(`^A worker cannot go on with thread "${thread}": Blob default/\\S+ is missing`));
    expect((await home.run('show', run.id)).stdout).toContain(why);
    expect(await home.json('show', run.id)).toMatchObject({ stalled: why });
    const follower = home.start('resume', run.id, '--no-worker');
    await follower.shows(/A worker cannot go on with thread/);

    fs.renameSync(path.join(blobStore, 'lost'), path.join(blobStore, 'default'));
    expect(await follower.ended).toMatchObject({ code: 0, stdout: 'Done.\n' });
  });
});

test('a worker with no store is told the setting', async () => {
  const { client, withWorker, thread } = await largeThread();
  const run = await client.start('clerk', 'Go.', { thread });
  expect(await withWorker({}, () => until(() => run.whyStalled()))).toMatch(/the worker has none.*HOLDFAST_BLOB_STORE/);
});

test("a sub-agent's stall is its caller's, and a wait for a person is none", async () => {
  const [key, other] = [newKey(), newKey()];
  const helper = agentOf(
    'helper',
    [ask('pay'), text('Paid.')],
    [spyTool('pay', 'write', () => 'Ok.', { needsApproval: true })],
  );
  const clerk = agentOf(
    'clerk',
    [ask('helper', { task: 'Pay.' }), text('Done.')],
    [agentTool(helper, { description: 'Pays.' })],
  );
  const { client, withWorker } = await setUp({ encryptionKeys: [key, other] }, clerk);
  const run = await client.start('clerk', 'Go.');
  const [approval] = await withWorker({ encryptionKeys: [key] }, () => pending(run));
  expect(await run.whyStalled()).toBeUndefined();

  await client.get(approval.runId).decide(approval.id, { type: 'approve' });
  const why = await withWorker({ encryptionKeys: [other] }, () => until(() => run.whyStalled()));
  expect(why).toContain(`A worker cannot go on with run "${approval.runId}"`);
});

test('a command that cannot read its run says that the run is kept', async () => {
  const settings = { encryptionKeys: [newKey()] };
  const { client, withWorker } = await setUp(settings);
  const home = folder({}, { TEMPORAL_ADDRESS: address, HOLDFAST_TASK_QUEUE: client.taskQueue });
  const id = randomUUID();
  await withWorker(settings, async () => {
    await (await client.start('clerk', 'Go.')).result();
    const { code, stderr } = await home.run('run', 'Go.', '--agent', 'clerk', '--no-worker', '--id', id);
    expect(code).toBe(1);
    expect(stderr).toMatch(new RegExp(`The run is kept.*holdfast resume ${id}[^]*no key was given`));
    expect(await client.get(id).result()).toMatchObject({ output: 'Done.' });
  });
});

test('a follower says that its run waits behind another', async () => {
  const pay = spyTool('pay', 'write', () => 'Ok.', { needsApproval: true });
  const { client, withWorker } = await setUp({}, agentOf('clerk', [ask('pay'), text('Done.')], [pay]));
  const home = folder({}, { TEMPORAL_ADDRESS: address, HOLDFAST_TASK_QUEUE: client.taskQueue });
  const thread = randomUUID();
  await withWorker({}, async () => {
    const first = await client.start('clerk', 'Go.', { thread });
    await pending(first);
    const follower = home.start('run', 'Go.', '--agent', 'clerk', '--no-worker', '--thread', thread);
    await follower.shows(/waits for an earlier run of thread/);
    await first.cancel();
    expect(await follower.ended).toMatchObject({ code: 0, stdout: 'Done.\n' });
  });
});
