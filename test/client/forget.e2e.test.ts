// Temporal takes half a minute to delete what has just closed, so these tests wait side by side.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { keyId } from '../../src/agent/shared-ids';
import { ownerPrefix } from '../../src/blobs/keys';
import { AgentClient } from '../../src/client';
import { pending, reset, spyTool, until, useHarness } from '../support/harness';
import { runPath, serve, tenant } from '../support/http';
import { ask, text, toolResults } from '../support/model-server';

jest.setTimeout(180_000);
const blobStore = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-forget-'));
const h = useHarness({ blobStore });
afterAll(() => fs.rmSync(blobStore, { recursive: true }));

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
    const own = await h.start(agent, secret, { thread, labels, files: [note(secret)] });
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

test('no labels are an error', async () => {
  await expect(h.client.forget({ labels: {} })).rejects.toThrow('at least one label');
  await expect(h.client.forget({})).rejects.toThrow('labels');
});
