// Temporal takes half a minute to delete what has just closed, so these tests wait side by side.
import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { agentTool } from '../../src';
import { keyId } from '../../src/agent/shared-ids';
import { ownerPrefix } from '../../src/blobs/keys';
import { AgentClient } from '../../src/client';
import { startServer } from '../../src/embedded';
import { createWorker } from '../../src/worker';
import { eventsOf, pending, reset, spyTool, until, useHarness } from '../support/harness';
import { refused, runPath, serve, tenant } from '../support/http';
import { ask, asks, text, toolResults } from '../support/model-server';

jest.setTimeout(180_000);
const blobStore = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-forget-'));
// Forgetting reads the whole namespace, and other files leave runs on the shared server that it cannot decode.
let server;
beforeAll(async () => {
  server = await startServer({ dbFile: path.join(blobStore, 'temporal.db'), port: 0, uiPort: 0 });
  h.address = server.address;
});
const h = useHarness({ blobStore });
afterAll(async () => {
  await server.stop();
  fs.rmSync(blobStore, { recursive: true });
});

const customer = () => ({ customer: randomUUID() });
const note = (words) => ({ name: 'note.txt', mediaType: 'text/plain', data: Buffer.from(words) });
const talker = (rest) => h.agent({ model: h.model(() => text('Noted.')), ...rest });
function blobsOf(workflowId) {
  const folder = path.join(blobStore, 'default', ownerPrefix(workflowId));
  return fs.existsSync(folder)
    ? fs.readdirSync(folder).map((name) => fs.readFileSync(path.join(folder, name), 'utf8'))
    : [];
}

/** An agent whose payments all have one global key. */
function payer(run = () => 'paid', rest = {}) {
  const key = randomUUID();
  const pay = spyTool('pay', 'write', run, { key: () => key, keyScope: 'global', ...rest });
  const model = h.model((request) =>
    request.messages.at(-1).role === 'tool' ? text(toolResults(request).at(-1)) : ask('pay'),
  );
  return { pay, key, agent: h.agent({ model, tools: [pay] }) };
}

async function listed(query) {
  const all = [];
  for await (const each of h.client.temporal.workflow.list({ query })) all.push(each);
  return all;
}
const untilListed = (id, count = 1) => until(async () => (await listed(`WorkflowId = '${id}'`)).length >= count);

/** The types of the workflows whose history has these words. */
async function holdersOf(words) {
  const holds = (value) =>
    value instanceof Uint8Array
      ? Buffer.from(value).includes(words)
      : typeof value === 'object' && Object.values(value ?? {}).some(holds);
  const types = new Set();
  for (const { workflowId, runId, type } of await listed(`TaskQueue IN ('${h.taskQueue}', 'holdfast-shared')`)) {
    const history = h.client.temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    if (holds(await history.catch(() => undefined))) types.add(type);
  }
  return [...types].sort();
}

test.concurrent('a key forgets one customer, goes on holding, and keeps the action of another', async () => {
  const [ada, bob, secret] = [customer(), customer(), randomUUID()];
  const { agent, pay, key } = payer((_, __, nth) => (nth === 1 ? secret : 'receipt of Bob'));
  await h.run(agent, 'Go.', { labels: ada, context: { secret } });
  const other = await h.start(agent, 'Go.', { labels: bob });
  await other.decide((await pending(other))[0].id, { type: 'approve' });
  await other.result();
  expect(await holdersOf(secret)).toEqual(['agentKey', 'agentRun']);

  expect(await h.client.forget({ labels: ada })).toMatchObject({ runs: [expect.any(String)], keys: 1 });
  expect(await holdersOf(secret)).toEqual([]);
  expect((await h.run(agent, 'Go.', { labels: bob })).output).toContain('receipt of Bob');
  expect(await h.client.forget({ labels: ada })).toMatchObject({ runs: [], keys: 0 });
  const again = await h.start(agent, 'Go.', { labels: ada, autoApprove: true });
  expect(await pending(again)).toMatchObject([{ why: 'repeat' }]);
  expect(pay.calls).toHaveLength(2);
  expect((await h.client.key('pay', key, { labels: bob })).done).toHaveLength(1);
  await again.cancel();
});

test.concurrent('a key with no memo is found by its history, and one that has closed is deleted', async () => {
  const [labels, secret] = [customer(), randomUUID()];
  const { agent, key } = payer(() => secret, { keyTtl: '1s' });
  await h.run(agent, 'Go.', { labels });
  await h.client.temporal.workflow.getHandle(keyId('pay', key)).result();

  // A key of release 0.2.0 that has continued as new keeps an action without its labels.
  const old = payer();
  const done = { token: 'token', brief: secret, result: secret };
  const state = {
    version: 1,
    action: 'a',
    done,
    doubts: [],
    ttlMs: 1e6,
    expiresAt: Date.now() + 1e6,
    waiting: [],
    watching: [],
  };
  const options = { workflowId: keyId('pay', old.key), taskQueue: 'holdfast-shared', args: [state] };
  await h.client.temporal.workflow.start('agentKey', options);
  const asking = await h.start(old.agent, 'Go.', { labels });
  await asking.decide((await pending(asking))[0].id, { type: 'reject' });
  await asking.result();

  expect(await h.client.forget({ labels })).toMatchObject({ keys: 2 });
  expect(await holdersOf(secret)).toEqual([]);
  const again = await h.start(old.agent, 'Go.', { labels });
  expect(await pending(again)).toMatchObject([{ why: 'repeat' }]);
  await again.cancel();
});

test.concurrent('open runs and unsettled outcomes are refused by name, and go once they are over', async () => {
  const [labels, secret] = [customer(), randomUUID()];
  const lost = payer(() => Promise.reject(new Error('socket hang up')));
  const ended = await h.start(lost.agent, 'Go.', { labels, context: { secret } });
  await ended.result();
  const outcome = await until(async () => (await h.client.unknownOutcomes({ labels }))[0]);
  const open = await h.start(payer(undefined, { needsApproval: true }).agent, 'Go.', { labels });
  await pending(open);
  await untilListed(open.id);

  const refusal = { name: 'ForgetError', code: 'open', runIds: [open.id], outcomeIds: [outcome.id] };
  await expect(h.client.forget({ labels })).rejects.toMatchObject(refusal);
  expect((await ended.describe()).state).toBe('completed');

  await open.cancel();
  await open.result().catch(() => {});
  await h.client.settle(outcome, { type: 'happened', result: secret });
  expect(await h.client.forget({ labels })).toMatchObject({ outcomes: [outcome.id] });
  expect(await holdersOf(secret)).toEqual([]);
});

test.concurrent(
  'a run goes with its files, its onEnd and what a reset replaced, also after a call was cut short',
  async () => {
    const [labels, secret] = [customer(), randomUUID()];
    const run = await h.start(talker({ onEnd() {} }), secret, { labels, files: [note(secret)] });
    await run.result();
    await reset(h.client, run.id, (events) => events.find((each) => each.workflowTaskCompletedEventAttributes).eventId);
    await run.result();
    await untilListed(run.id, 2);
    expect(await h.client.forget({ labels, dryRun: true })).toMatchObject({ runs: [run.id], blobs: 1 });
    expect(blobsOf(run.id)).toHaveLength(1);

    const crashing = await AgentClient.connect({ address: h.address, taskQueue: h.taskQueue, blobStore });
    const service = crashing.temporal.workflowService;
    const send = service.deleteWorkflowExecution.bind(service);
    jest
      .spyOn(service, 'deleteWorkflowExecution')
      .mockImplementationOnce(send)
      .mockRejectedValue(new Error('Cut short.'));
    await expect(crashing.forget({ labels })).rejects.toThrow('Cut short.');
    await crashing.close();

    await h.client.forget({ labels });
    expect(await holdersOf(secret)).toEqual([]);
    expect(await listed(`WorkflowType = 'agentEnd' AND TaskQueue = '${h.taskQueue}'`)).toEqual([]);
    expect(blobsOf(run.id)).toEqual([]);
  },
);

test.concurrent(
  'a thread goes with the runs from the first labelled one on, and an earlier run keeps its file',
  async () => {
    const [labels, secret, thread, agent] = [customer(), randomUUID(), randomUUID(), talker()];
    const before = await h.start(agent, 'Hello.', { thread, files: [note('earlier')] });
    const own = await h.start(agent, secret, { thread, labels, varyingLabels: ['customer'], files: [note(secret)] });
    const after = await h.start(agent, 'More.', { thread });
    await after.result();

    const report = await h.client.forget({ labels });
    expect(report).toMatchObject({ runs: [after.id, own.id], laterRuns: [after.id], threads: [thread], blobs: 1 });
    expect(await holdersOf(secret)).toEqual([]);
    expect((await before.describe()).state).toBe('completed');
    expect(blobsOf(`holdfast-thread/${thread}`)).toEqual([expect.stringContaining('earlier')]);
  },
);

test.concurrent('a deleted chat, its run and its attachment are not served, also after a new message', async () => {
  const [agent, user] = [talker(), serve(h.client)(tenant().lead)];
  const chat = user.chat(agent);
  const url = `data:text/plain;base64,${btoa('Walnut Lane')}`;
  await chat.sendMessage({
    text: 'Walnut',
    files: [{ type: 'file', mediaType: 'text/plain', filename: 'a.txt', url }],
  });
  const id = chat.lastMessage.metadata.runId;
  await h.client.get(id).result();
  await untilListed(id);
  const history = async () => (await user.get(`/agents/${agent.name}/chat/chat-1`)).body.messages;
  expect(JSON.stringify(await history())).toContain(btoa('Walnut Lane'));

  expect((await user.send('DELETE', `/threads/${agent.name}%2Fchat-1`)).body).toEqual({ deleted: true });
  expect(await history()).toEqual([]);
  expect((await user.get(runPath({ id }))).status).toBe(404);
  await until(async () => (await listed(`WorkflowId = '${id}' AND ExecutionStatus = 'Running'`)).length === 0);
  expect((await user.get('/runs')).body.items).toEqual([]);

  await user.chat(agent).sendMessage({ text: 'Hello again.' });
  expect(await history()).toHaveLength(2);
  expect(JSON.stringify(await history())).not.toMatch(/Walnut|a\.txt/);
});

test.concurrent.each([
  ['has another value for the label', customer],
  ['has other labels', () => ({ team: randomUUID() })],
  ['has no labels', () => undefined],
])('a run that never joined a thread which %s does not take it along', async (_, labelsOfOwner) => {
  const [owner, bob, thread, agent] = [labelsOfOwner(), customer(), randomUUID(), talker()];
  const delayed = await h.start(agent, 'Later.', { thread, labels: bob, delay: '1h' });
  await h.run(agent, 'First.', { thread, labels: owner });
  await delayed.cancel();
  await delayed.result().catch(() => {});
  await h.run(agent, 'Second.', { thread, labels: owner });

  expect(await h.client.forget({ labels: bob })).toMatchObject({ runs: [delayed.id], threads: [] });
  expect(await h.client.thread(thread).messages()).toHaveLength(4);
});

test.concurrent("another's thread that the labels have joined stays, and the report names it", async () => {
  const [ada, bob, thread, agent] = [customer(), customer(), randomUUID(), talker()];
  await h.run(agent, 'First.', { thread, labels: ada });
  const guest = await h.start(agent, 'Second.', { thread, labels: bob, varyingLabels: ['customer'] });
  await guest.result();
  await untilListed(guest.id);

  const report = await h.client.forget({ labels: bob, dryRun: true });
  expect(report).toMatchObject({ runs: [guest.id], threads: [] });
  expect(report.notReached).toContainEqual(expect.stringContaining(thread));
  expect(report.notReached).toContainEqual(expect.stringMatching(/thread.*retention/));
  expect(report.notReached).toContainEqual(expect.stringMatching(/onEnd.*retention/));
});

test.concurrent("another's run with the same id keeps its history, its file and its open outcome", async () => {
  const [ada, bob, id] = [customer(), customer(), randomUUID()];
  const lost = payer(() => Promise.reject(new Error('socket hang up')));
  await h.run(lost.agent, 'Go.', { id, labels: ada, files: [note('of Ada')] });
  const outcome = await until(async () => (await h.client.unknownOutcomes({ labels: ada }))[0]);
  const { runId } = await h.client.temporal.workflow.getHandle(id).describe();
  const args = [{ agent: talker().name, input: 'Go.', labels: bob }];
  await h.client.temporal.workflow.execute('agentRun', { workflowId: id, taskQueue: h.taskQueue, args });
  await untilListed(id, 2);

  expect(await h.client.forget({ labels: bob })).toMatchObject({ runs: [id], outcomes: [], blobs: 0 });
  expect((await h.client.temporal.workflow.getHandle(id, runId).describe()).status.name).toBe('COMPLETED');
  expect(blobsOf(id)).toEqual([expect.stringContaining('of Ada')]);
  expect(await h.client.unknownOutcomes({ labels: ada })).toMatchObject([{ id: outcome.id }]);
});

/** An agent that hands `words` to a sub-agent, after it has read `pages` of 60 kB each. */
function delegator(words, pages = 0) {
  const page = spyTool('page', 'read', () => randomBytes(30_000).toString('hex'), { repeatable: true });
  const tools = [page, agentTool(talker(), { name: 'clerk', description: 'Notes.' })];
  const six = () => asks(...Array.from({ length: 6 }, (_, index) => ['page', { index }]));
  const reading = Array.from({ length: pages / 6 }, six);
  const script = [...reading, ask('clerk', { task: words }), text('Done.')];
  return h.agent({ tools, model: h.model(script, { contextWindow: 4_000_000 }) });
}

test.concurrent('a sub-agent goes, and so do the earlier executions of a retried and an undone run', async () => {
  const [labels, secret] = [customer(), randomUUID()];
  const caller = await h.start(delegator(secret), 'Go.', { labels });
  await caller.result();
  const retried = await h.start(talker(), secret, { labels, delay: '1h' });
  await retried.cancel();
  await retried.result().catch(() => {});
  await retried.retry();
  await retried.cancel();
  await retried.result().catch(() => {});
  const undone = await h.start(payer(undefined, { undo() {} }).agent, secret, { labels });
  await undone.result();
  await undone.undo({ by: 'lead' });
  await Promise.all([untilListed(retried.id, 2), untilListed(undone.id, 2)]);

  expect((await h.client.forget({ labels })).runs).toHaveLength(4);
  expect(await holdersOf(secret)).toEqual([]);
  for (const { id } of [caller, retried, undone])
    await until(async () => (await listed(`WorkflowId STARTS_WITH '${id}'`)).length === 0);
});

test.concurrent.each([false, true])(
  'deleting a thread again after a crash reaches its sub-agents, with keepIds: %s',
  async (keepIds) => {
    const [secret, thread] = [randomUUID(), randomUUID()];
    const run = await h.start(delegator(secret, 84), 'Go.', { thread });
    await run.result();
    await untilListed(run.id);
    const blobs = () => [run.id, `holdfast-thread/${thread}`].flatMap(blobsOf);
    expect(blobs().length).toBeGreaterThan(0);
    const options = { runs: true, ...(keepIds && { keepIds }) };

    const crashing = await AgentClient.connect({ address: h.address, taskQueue: h.taskQueue, blobStore });
    jest.spyOn(crashing.temporal.workflowService, 'deleteWorkflowExecution').mockRejectedValue(new Error('Cut short.'));
    await expect(crashing.deleteThread(thread, options)).rejects.toThrow('Cut short.');
    await crashing.close();
    await expect(eventsOf(run)).rejects.toThrow();
    expect(blobs()).toHaveLength(0);

    expect(await h.client.deleteThread(thread, options)).toBe(true);
    const left = () => listed(`WorkflowType = 'agentRun' AND WorkflowId STARTS_WITH '${run.id}'`);
    await until(async () => (await left()).length === 0, 120_000);
  },
);

test.concurrent('a start that steered a run of a deleted thread starts nothing when it is sent again', async () => {
  const [thread, id, agent] = [randomUUID(), randomUUID(), payer(undefined, { needsApproval: true }).agent];
  const run = await h.start(agent, 'Go.', { thread });
  await pending(run);
  const steer = () => h.start(agent, 'Pay more.', { thread, id, whenBusy: 'steer' });
  expect((await steer()).id).toBe(run.id);
  await h.client.deleteThread(thread, { cancel: true, runs: true, keepIds: true });

  const next = await h.start(agent, 'Go.', { thread });
  await pending(next);
  await expect(steer()).rejects.toMatchObject({ name: 'RunExistsError' });
  await next.cancel();
});

test.concurrent('a request that is sent again after its thread was deleted starts nothing', async () => {
  const user = serve(h.client)(tenant().lead);
  const { agent, pay } = payer(undefined, { key: undefined, keyScope: undefined });
  const post = () => user.post('/runs', { agent: agent.name, input: 'Pay.', thread: 'orders' }, 'key-1');
  const say = (trigger) =>
    user.fetch(`/api/agents/${agent.name}/chat`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({
        id: 'chat-1',
        trigger,
        messages: [{ id: 'message-1', role: 'user', parts: [{ type: 'text', text: 'Pay.' }] }],
      }),
    });
  await h.client.get((await post()).body.id).result();
  await (await say('submit-message')).text();
  await h.client.get((await user.get('/runs')).body.items[0].id).result();
  for (const thread of ['orders', `${agent.name}%2Fchat-1`])
    expect((await user.send('DELETE', `/threads/${thread}`)).body).toEqual({ deleted: true });

  expect(await post()).toMatchObject(refused(422, 'key_reused', { message: expect.stringContaining('deleted') }));
  for (const trigger of ['regenerate-message', 'submit-message']) expect((await say(trigger)).status).toBe(404);
  expect((await user.send('DELETE', '/threads/orders')).body).toEqual({ deleted: false });
  expect((await post()).status).toBe(422);
  expect(pay.calls).toHaveLength(2);
});

test('a run that cannot be decoded is an error, or is in the report, and is never passed over', async () => {
  const [labels, taskQueue] = [customer(), randomUUID()];
  const place = { address: h.address, taskQueue };
  const withKey = { ...place, encryptionKeys: [randomBytes(32).toString('base64')] };
  const [encrypted, keyless] = [await AgentClient.connect(withKey), await AgentClient.connect(place)];
  const agent = talker();
  // The worker indexes the run under the hashes of its labels.
  const worker = await createWorker({ ...withKey, agents: agent, logLevel: 'ERROR', drainTime: 100 });
  await worker.runUntil(async () => (await encrypted.start(agent.name, 'Go.', { labels })).result());
  await until(async () => !(await encrypted.list({ labels, state: 'completed' })[Symbol.asyncIterator]().next()).done);
  const missingKey = { name: 'EncryptionError', message: expect.stringContaining('no key was given') };
  for (const client of [keyless, h.client]) await expect(client.forget({ labels })).rejects.toMatchObject(missingKey);

  const { runId } = await h.run(talker(), 'Go.', { labels });
  await untilListed(runId);
  const { runs, notReached } = await h.client.forget({ labels, dryRun: true });
  expect(runs).toEqual([runId]);
  expect(notReached[0]).toMatch(new RegExp(`${taskQueue}.*no key was given`));
  await Promise.all([encrypted.close(), keyless.close()]);
});

test('no labels are an error', async () => {
  await expect(h.client.forget({ labels: {} })).rejects.toThrow('at least one label');
  await expect(h.client.forget({})).rejects.toThrow('labels');
});

test.concurrent('the previews of edits go with their run', async () => {
  const [labels, secret] = [customer(), randomUUID()];
  const tools = [spyTool('refund', 'write', undefined, { needsApproval: true })];
  const run = await h.start(h.agent({ model: h.model([ask('refund'), text('Done.')]), tools }), 'Go.', { labels });
  const [{ id }] = await pending(run);
  for (const cents of [1, 2]) await run.previewEdit(id, { args: { cents, secret } });
  await run.decide(id, { type: 'reject' });
  await run.result();
  await untilListed(run.id, 1);
  await until(async () => (await listed(`WorkflowType = 'agentPreview'`)).length === 2);
  expect(await holdersOf(secret)).toEqual(['agentPreview']);
  await h.client.forget({ labels });
  expect(await holdersOf(secret)).toEqual([]);
});
