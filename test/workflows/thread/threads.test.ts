import { randomUUID } from 'node:crypto';
import { emptyMemory, NO_USAGE, SIGNALS, WORKFLOWS } from '../../../src/protocol';
import { createWorker } from '../../../src/worker';
import { pending, reset, spyTool, until, useHarness } from '../../support/harness';
import { ask, asks, failure, text } from '../../support/model-server';

const h = useHarness();
const said = (request) => request.messages.slice(1).map(({ role, content }) => content ?? role);
const threadOf = (thread) => h.client.temporal.workflow.getHandle(`holdfast-thread/${thread}`);
const gated = () => spyTool('pay', 'write', () => 'paid', { needsApproval: true });

test('a thread keeps its conversation when its runs are gone from Temporal', async () => {
  const [thread, model] = [randomUUID(), h.model([text('Hello, A.'), text('You are A.')])];
  const agent = h.agent({ model });
  const { runId: workflowId } = await h.run(agent, 'I am A.', { thread });
  const { workflowService } = h.client.temporal;
  await workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution: { workflowId } });

  await h.run(agent, 'Who am I?', { thread });
  expect(said(model.seen.requests[1])).toEqual(['I am A.', 'Hello, A.', 'Who am I?']);
});

test('a run that got its turn from a client can end before the thread has had a worker, and the next run knows of it', async () => {
  const [thread, ofRun, ofThread] = [randomUUID(), randomUUID(), randomUUID()];
  const model = h.model([text('Hello, A.'), text('You are A.')]);
  const agent = h.agent({ model });
  const workerOn = (taskQueue) => createWorker({ address: h.address, taskQueue, agents: agent, drainTime: 100 });
  const args = [{ agent: agent.name, input: 'I am A.', thread }];
  const first = await h.client.temporal.workflow.start('agentRun', { workflowId: ofRun, taskQueue: ofRun, args });
  // As a client of release 0.2.0 does when it creates the thread.
  await h.client.temporal.workflow.signalWithStart(WORKFLOWS.thread, {
    workflowId: `holdfast-thread/${thread}`,
    taskQueue: ofThread,
    args: [{ memory: emptyMemory(), queue: [], turnGivenTo: ofRun }],
    signal: SIGNALS.join,
    signalArgs: [ofRun],
  });
  const { usage, doubts } = emptyMemory();
  await first.signal(SIGNALS.turn, { usage, doubts, conversation: { length: 0, bytes: 0, digest: '' } });
  expect(await (await workerOn(ofRun)).runUntil(first.result())).toMatchObject({ output: 'Hello, A.' });

  const second = await (await workerOn(ofThread)).runUntil(() => h.run(agent, 'Who am I?', { thread }));
  expect(said(model.seen.requests[1])).toEqual(['I am A.', 'Hello, A.', 'Who am I?']);
  const { messages } = await h.client.get(second.runId).request(1);
  expect(messages.map(({ content }) => content)).toEqual(['I am A.', 'Hello, A.', 'Who am I?']);
});

test('a run whose turn comes at once records no patch, and one that has to wait is indexed as queued', async () => {
  const [thread, agent] = [randomUUID(), h.agent({ model: h.model([ask('pay'), text('Done.')]), tools: [gated()] })];
  const handleOf = ({ id }) => h.client.temporal.workflow.getHandle(id);
  const first = await h.start(agent, 'One.', { thread });
  const [approval] = await pending(first);
  const { events } = await handleOf(first).fetchHistory();
  const request = events.findIndex((event) => event.activityTaskScheduledEventAttributes);
  const markers = events.slice(0, request).flatMap((event) => event.markerRecordedEventAttributes?.markerName ?? []);
  expect(markers).toEqual(['core_local_activity']);

  const second = await h.start(agent, 'Two.', { thread });
  await until(async () => (await handleOf(second).describe()).searchAttributes.HoldfastState?.[0] === 'queued');
  await first.decide(approval.id, { type: 'approve' });
  expect(await second.result()).toMatchObject({ output: 'Done.' });
});

test('a thread stays valid after a failed, a cancelled and a terminated run', async () => {
  const model = h.model([failure(400), asks(['pay'], ['pay', { n: 2 }]), ask('pay'), text('Still here.')]);
  const [thread, agent] = [randomUUID(), h.agent({ model, tools: [gated()] })];
  await expect(h.run(agent, 'One.', { thread })).rejects.toMatchObject({ code: 'model_failed' });
  const cancelled = await h.start(agent, 'Two.', { thread });
  await pending(cancelled, 2);
  await cancelled.cancel();
  const terminated = await h.start(agent, 'Three.', { thread });
  await pending(terminated);
  const last = await h.start(agent, 'Four.', { thread });
  expect((await last.describe()).state).toBe('queued');
  await h.client.temporal.workflow.getHandle(terminated.id).terminate();

  expect((await last.result()).output).toBe('Still here.');
  const [byCancel, byTermination] = ['cancelled', 'terminated'].map((word) => expect.stringContaining(word));
  expect(said(model.seen.requests[3]).slice(-8)).toEqual([
    ...[byCancel, byCancel, '(paused)'],
    ...['Three.', 'assistant', byTermination, '(paused)', 'Four.'],
  ]);
  expect(model.seen.faults).toEqual([]);
});

test('threadLimits hold over all runs, also when they are started at once', async () => {
  const [thread, model] = [randomUUID(), h.model([text('Yes.')])];
  const agent = h.agent({ model, threadLimits: { modelCalls: 2 }, onLimit: 'stop' });
  const results = await Promise.all([1, 2, 3, 4].map(() => h.run(agent, 'Again?', { thread })));
  expect(results.map(({ reason }) => reason ?? 'done').sort()).toEqual(['done', 'done', 'model_calls', 'model_calls']);
  expect(model.seen.requests).toHaveLength(2);
});

test("an unknown outcome holds back the thread's next run too", async () => {
  const pay = spyTool('pay', 'write', () => new Promise(() => {}), { timeout: '2s' });
  const model = h.model([ask('pay'), text('Unknown.'), ask('pay'), text('Done.')]);
  const [thread, agent] = [randomUUID(), h.agent({ model, tools: [pay] })];
  await h.run(agent, 'Pay.', { thread });
  const next = await h.start(agent, 'Try again.', { thread });
  const [{ id, why }] = await pending(next);
  await next.decide(id, { type: 'happened', result: 'receipt 7' });
  expect([why, (await next.result()).unknownOutcomes, pay.calls.length]).toEqual(['unknown_outcome', [], 1]);
  expect((await threadOf(thread).query('thread')).doubts).toEqual([]);
});

test('a run that is reset after its turn still leaves its spending and unknown outcomes', async () => {
  const pay = spyTool('pay', 'write', () => new Promise(() => {}), { timeout: '2s' });
  const [thread, model] = [randomUUID(), h.model([failure(400), ask('pay'), text('Unknown.')])];
  const run = await h.start(h.agent({ model, tools: [pay] }), 'Pay.', { thread });
  await expect(run.result()).rejects.toMatchObject({ code: 'model_failed' });
  await reset(h.client, run.id);
  await run.decide((await pending(run))[0].id, { type: 'approve' });
  await run.result();
  expect(await threadOf(thread).query('thread')).toMatchObject({ usage: { modelCalls: 2 }, doubts: [{ tool: 'pay' }] });
});

test('a queued run that joins again, and junk signals, leave the thread and its first run alone', async () => {
  const [thread, agent] = [randomUUID(), h.agent({ model: h.model([ask('pay'), text('Done.')]), tools: [gated()] })];
  const first = await h.start(agent, 'One.', { thread });
  const [{ id }] = await pending(first);
  const second = await h.start(agent, 'Two.', { thread });
  const turns = async () =>
    (await h.client.temporal.workflow.getHandle(first.id).fetchHistory()).events.filter(
      (each) => each.workflowExecutionSignaledEventAttributes,
    ).length;
  const before = await until(turns);
  for (const signal of [['leave'], ['join'], ['join', 5], ['join', ''], ...Array(12).fill(['join', second.id])]) {
    await threadOf(thread).signal(...signal);
    await threadOf(thread).query('thread');
  }
  expect((await turns()) - before).toBeLessThan(6);
  await first.decide(id, { type: 'approve' });
  expect((await second.result()).output).toBe('Done.');
});

test('a thread name that Temporal could not take fails the run that was started by hand', async () => {
  const args = [{ agent: h.agent({ model: h.model([]) }).name, input: 'Go.', thread: 'x'.repeat(1_200) }];
  const workflowId = randomUUID();
  await h.client.temporal.workflow.start('agentRun', { workflowId, taskQueue: h.taskQueue, args });
  await expect(h.client.get(workflowId).result()).rejects.toMatchObject({ code: 'invalid_input' });
});

test('a worker stops although it is reading a thread that nobody serves', async () => {
  const [thread, taskQueue] = [randomUUID(), randomUUID()];
  const { workflow } = h.client.temporal;
  await workflow.start('agentThread', { workflowId: `holdfast-thread/${thread}`, taskQueue: 'nobody' });
  const agents = h.agent({ model: h.model([]) });
  const args = [{ agent: agents.name, input: 'Go.', thread }];
  // The conversation is so large that the run has to read it, to compact it.
  const turn = { usage: NO_USAGE, doubts: [], conversation: { length: 2, bytes: 1_400_000, digest: 'large' } };
  const withTurn = { workflowId: taskQueue, taskQueue, args, signal: 'turn', signalArgs: [turn] };
  const run = await workflow.signalWithStart('agentRun', withTurn);
  const reading = async () =>
    (await run.describe()).raw.pendingActivities.find(({ activityType }) => activityType.name.endsWith('readThread'));

  const worker = await createWorker({ agents, address: h.address, taskQueue, drainTime: 100 });
  await worker.runUntil(() => until(async () => (await reading())?.lastStartedTime));
  expect((await reading()).lastFailure.message).toMatch(/shut/i);
  await run.terminate();
});

test('a quiet thread moves to a new execution with its conversation', async () => {
  const [thread, model] = [randomUUID(), h.model([text('Hello, A.'), text('You are A.')])];
  const agent = h.agent({ model });
  await h.run(agent, 'I am A.', { thread });
  const before = (await threadOf(thread).describe()).runId;
  await threadOf(thread).signal('renew');
  await until(async () => (await threadOf(thread).describe()).runId !== before);

  await h.run(agent, 'Who am I?', { thread });
  expect(said(model.seen.requests[1])).toEqual(['I am A.', 'Hello, A.', 'Who am I?']);
});
