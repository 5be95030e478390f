// What listings ask of Temporal. The file has a server of its own, so that other tests' runs do not count.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { ExternalStorage } from '@temporalio/common';
import { askUser } from '../../src';
import { AgentClient, blobStore } from '../../src/client';
import { leaveBookmark } from '../../src/client/bookmarks';
import { Server } from '../../src/client/transport/server';
import { createWorker } from '../../src/worker';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { runPath, serve, tenant } from '../support/http';
import { ask, text } from '../support/model-server';
import { startRig } from '../support/rig';
import { startWire } from '../support/wire';

let rig, wire;
const workerOptions = {};
beforeAll(async () => {
  rig = await startRig('listing-costs');
  wire = await startWire(rig.address);
  h.address = rig.address;
  const { drivers } = blobStore(fs.mkdtempSync(path.join(rig.folder, 'store-'))).externalStorage;
  workerOptions.dataConverter = { externalStorage: new ExternalStorage({ drivers, payloadSizeThreshold: 100_000 }) };
});
const h = useHarness(workerOptions);
const clients = [];
afterAll(async () => {
  await Promise.all(clients.map((client) => client.close()));
  await wire.close();
  await rig.close();
});

async function watched(options) {
  clients.push(
    await AgentClient.connect({ address: wire.address, taskQueue: h.taskQueue, ...workerOptions, ...options }),
  );
  return clients.at(-1);
}

async function costOf(work) {
  wire.reset();
  const value = await work();
  return {
    value,
    ...wire.calls,
    requests: Object.values(wire.calls).reduce((a, b) => a + b, 0),
    bytes: wire.bytesRead,
  };
}

const times = (length, make) => Promise.all(Array.from({ length }, (_, index) => make(index)));
const counted = (query, count) => until(async () => (await h.client.temporal.workflow.count(query)).count >= count);
const terminate = (run) => h.client.temporal.workflow.getHandle(run.id).terminate();
const answering = () => h.agent({ model: h.model(() => text('Done.')) });
const gated = (rest) =>
  h.agent({
    model: h.model([ask('pay'), text('Done.')]),
    tools: [spyTool('pay', 'write', undefined, { needsApproval: true, ...rest })],
  });

async function all(runs) {
  const found = [];
  for await (const run of runs) found.push(run);
  return found;
}

async function terminatedInWrite(input = 'Go.', args = {}, options = {}) {
  let answer;
  const pay = spyTool('pay', 'write', () => new Promise((resolve) => (answer = resolve)));
  const agent = h.agent({ model: h.model([ask('pay', args)]), tools: [pay] });
  const run = await (await watched()).start(agent.name, input, options);
  await until(() => answer);
  await terminate(run);
  answer('paid');
  await counted(`WorkflowId = '${run.id}' AND ExecutionStatus = 'Terminated'`, 1);
  return run;
}

test('inboxes of two tenants share a listing, and each has only its own', async () => {
  const teams = [tenant(), tenant()];
  const runs = await times(2, (index) => h.start(gated(), 'Go.', { labels: teams[index].labels, thread: `t${index}` }));
  await until(async () => (await h.client.approvals()).length === 2);
  const client = await watched();
  const as = serve(client);
  const cost = await costOf(() => times(40, (index) => as(teams[index % 2].lead).get('/inbox')));
  for (const [index, { body }] of cost.value.entries())
    expect(body).toMatchObject({ total: 1, items: [{ runId: runs[index % 2].id }] });
  expect(cost.ListWorkflowExecutions).toBe(3);
  expect(await client.inbox({ thread: 't1' })).toMatchObject([{ runId: runs[1].id }]);
  expect(await client.inbox({ thread: 't1', labels: teams[0].labels })).toEqual([]);
  expect(await client.inbox({ agent: 'another' })).toEqual([]);
});

test('a card that was just closed stays away, and one that needs a second approver stays', async () => {
  const { labels, lead: user } = tenant();
  const asking = h.agent({
    model: h.model([ask('ask_user', { question: 'Which?' }), text('Done.')]),
    tools: [askUser()],
  });
  const losing = h.agent({
    model: h.model([ask('pay'), text('Done.')]),
    tools: [spyTool('pay', 'write', () => Promise.reject(new Error('Lost.')))],
  });
  const agents = [gated(), gated({ needsApproval: { approvers: 2 } }), asking, losing];
  const [once, twice, asked] = await times(4, (index) => h.start(agents[index], 'Go.', { labels }));
  const client = await watched();
  const before = await until(() => client.inbox({ labels }).then((items) => items.length === 4 && items));
  // The listing stays as it was, as it does for some seconds in a large namespace.
  jest.spyOn(client, 'inbox').mockResolvedValue(before);
  const lead = serve(client)(user);

  for (const run of [once, twice])
    await lead.post(`${runPath(run)}/approvals/${(await pending(run))[0].id}`, { type: 'approve' });
  const idOf = (type) => before.find((item) => item.type === type).id;
  await lead.post(`${runPath(asked)}/messages`, { text: 'That.', question: idOf('question') });
  await lead.post(`/outcomes/${idOf('outcome')}`, { type: 'not_happened' });
  expect((await lead.get('/inbox')).body).toMatchObject({ total: 1, items: [{ runId: twice.id }] });
});

test('terminated runs are read once for all clients, and a later write is still found', async () => {
  const idle = new AgentClient(h.client.temporal, { taskQueue: 'no-worker' });
  await times(30, async () => terminate(await idle.start('any', 'Go.')));
  await counted("ExecutionStatus = 'Terminated'", 30);
  const [first, second] = [await watched(), await watched()];
  await first.unknownOutcomes();
  for (const client of [first, second]) {
    const { requests, bytes } = await costOf(() => client.unknownOutcomes());
    expect(requests).toBeLessThanOrEqual(4);
    expect(bytes).toBeLessThan(1_500);
  }
  const run = await terminatedInWrite();
  expect(await second.unknownOutcomes()).toMatchObject([{ runId: run.id }]);
});

test('a terminated run that entered the listing behind the bookmark is found', async () => {
  const run = await terminatedInWrite();
  const { closeTime } = await h.client.temporal.workflow.getHandle(run.id).describe();
  const withoutIt = { from: closeTime.getTime(), until: Date.now() + 1, count: 0, open: [] };
  const bookmark = h.client.temporal.workflow.getHandle('holdfast-bookmark/terminated-runs');
  await bookmark.result().catch(() => {});
  await leaveBookmark(new Server(h.client.temporal), 'terminated-runs', withoutIt);
  expect(await (await watched()).unknownOutcomes()).toContainEqual(expect.objectContaining({ runId: run.id }));
});

test('a terminated run whose blobs are lost hides no outcome, its own included', async () => {
  const labels = { tenant: randomUUID() };
  const withTask = await terminatedInWrite('x'.repeat(200_000), {}, { labels });
  const withArgs = await terminatedInWrite('Go.', { note: 'x'.repeat(200_000) });
  const empty = blobStore(fs.mkdtempSync(path.join(rig.folder, 'empty-')));
  const warn = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const outcomes = await (await watched({ dataConverter: empty })).unknownOutcomes();
  expect(outcomes).toContainEqual(expect.objectContaining({ runId: withTask.id, labels }));
  expect(warn).toHaveBeenCalledWith(expect.stringContaining(withArgs.id));
  warn.mockRestore();
});

test('a page of completed runs takes a few requests, with threads and any ids', async () => {
  const agent = answering();
  await times(12, (index) => h.run(agent, 'Go.', { id: `order ${index}'`, thread: randomUUID() }));
  await counted(`HoldfastAgent = '${agent.name}' AND ExecutionStatus = 'Completed'`, 12);
  const client = await watched();
  const { value, requests } = await costOf(() =>
    all(client.list({ agent: agent.name, state: 'completed', limit: 10 })),
  );
  expect(value).toHaveLength(10);
  expect(requests).toBe(3);
});

test("deleting a thread lists no other run, and its runs' ids together", async () => {
  const [agent, thread] = [answering(), randomUUID()];
  await times(8, () => h.run(agent, 'Go.', { thread }));
  const other = await h.start(agent);
  await other.result();
  await counted(`HoldfastAgent = '${agent.name}' AND ExecutionStatus = 'Completed'`, 9);
  const client = await watched();
  await client.unknownOutcomes();
  const list = jest.spyOn(client.temporal.workflowService, 'listWorkflowExecutions');
  await client.deleteThread(thread, { runs: true });
  const pages = await Promise.all(list.mock.results.map(({ value }) => value));
  expect(pages.length).toBeLessThanOrEqual(5);
  expect(pages.flatMap(({ executions }) => executions.map(({ execution }) => execution.workflowId))).not.toContain(
    other.id,
  );
  expect(await all(client.list({ agent: agent.name }))).toMatchObject([{ id: other.id }]);
});

test('a client that meets the limit on listings waits and goes on', async () => {
  // With no interceptors, the SDK repeats no request.
  const connection = await Connection.connect({ address: wire.address, interceptors: [] });
  const client = new AgentClient(new Client({ connection }));
  const cost = await costOf(() => times(40, () => client.waiting({ agent: 'none' })));
  await connection.close();
  expect(cost.value).toEqual(Array(40).fill([]));
  expect(cost.ListWorkflowExecutions).toBeGreaterThan(40);
});

test('a query that a namespace has refused is not sent again', async () => {
  const namespace = 'bare';
  await h.client.temporal.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 },
  });
  await until(() => h.client.temporal.workflowService.countWorkflowExecutions({ namespace }).catch(() => false));
  const client = await watched({ namespace });
  const listingsOf = async (tenant) =>
    (await costOf(() => client.waiting({ labels: { tenant } }))).ListWorkflowExecutions;
  expect(await listingsOf('a')).toBeGreaterThanOrEqual(3);
  expect(await listingsOf('b')).toBe(1);
});

test('a worker that is told of the search attributes sets them without asking', async () => {
  const [agent, taskQueue] = [answering(), randomUUID()];
  const worker = await createWorker({ address: wire.address, taskQueue, agents: [agent], searchAttributes: true });
  wire.reset();
  const run = await new AgentClient(h.client.temporal, { taskQueue }).start(agent.name, 'Go.', { labels: { a: 'b' } });
  await worker.runUntil(() => run.result());
  const { searchAttributes } = await h.client.temporal.workflow.getHandle(run.id).describe();
  expect(searchAttributes.HoldfastLabels).toEqual(['a=b']);
  expect(wire.calls.ListSearchAttributes).toBeUndefined();
});
