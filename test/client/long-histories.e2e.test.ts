// What it costs to talk to a run, and to go on from a cursor, does not grow with the steps that the run has taken.
import { setTimeout as sleep } from 'node:timers/promises';
import { AgentClient } from '../../src/client';
import { eventsOf, reset, spyTool, until, useHarness } from '../support/harness';
import { ask, asks, text } from '../support/model-server';
import { startWire } from '../support/wire';

const h = useHarness();
let wire, client;
beforeAll(async () => {
  wire = await startWire(h.address);
  client = await AgentClient.connect({ address: wire.address, taskQueue: h.taskQueue });
});
afterAll(async () => {
  await client.close();
  await wire.close();
});

/** A run that has read `steps` pages. It then asks to pay, again and again. */
async function runAfter(steps) {
  const tools = [
    spyTool('page', 'read', ({ n }) => `${n}`.padEnd(2_000, '.')),
    spyTool('pay', 'write', () => 'paid', { needsApproval: true }),
  ];
  let n = 0;
  const model = h.model(() => ask(++n <= steps ? 'page' : 'pay', { n }));
  const run = await h.start(h.agent({ model, tools, limits: { modelCalls: 100 } }));
  await h.pending(run);
  return run;
}

function follow({ id }, options) {
  const seen = [];
  const done = (async () => {
    for await (const event of client.get(id).events(options)) seen.push(event);
    return seen;
  })();
  return { seen, done };
}

async function bytesOf(work) {
  wire.reset();
  await work();
  return wire.bytesRead;
}

async function costsAfter(steps) {
  const run = await runAfter(steps);
  const handle = client.get(run.id);
  const [{ id }] = await h.pending(run);
  const before = await eventsOf(run);
  const decide = await bytesOf(async () => expect(await handle.decide(id, { type: 'approve' })).toBe('applied'));
  await until(async () => (await run.approvals()).some((each) => each.id !== id));
  const send = await bytesOf(async () => expect(await handle.send('Go on.')).toBe('accepted'));
  const events = await bytesOf(async () => {
    const { seen, done } = follow(run, { after: before.at(-1).cursor });
    await until(() => seen.some(({ type }) => type === 'message'));
    await run.cancel();
    expect(await done).toEqual((await eventsOf(run)).slice(before.length));
  });
  return { decide, send, events };
}

test('a decision, a message and a resumed follower read no more after 50 steps than twice what they do after 10', async () => {
  const [short, long] = [await costsAfter(10), await costsAfter(50)];
  for (const what of Object.keys(short)) expect([what, long[what] < 2 * short[what]]).toEqual([what, true]);
});

test('a follower that resumes after continue-as-new does not read the conversation that was carried over', async () => {
  const tools = [
    spyTool('page', 'read', ({ n }) => `${n}`.padEnd(isContinued ? 10 : 60_000, '.')),
    spyTool('pay', 'write', () => 'paid', { needsApproval: true }),
  ];
  let [n, stepsSince, isContinued] = [0, 0, false];
  const model = h.model(async (request) => {
    if (!request.tools) return text('A summary.');
    const { raw, runId } = await h.client.temporal.workflow.getHandle(id).describe();
    isContinued = raw.workflowExecutionInfo.firstRunId !== runId;
    if (isContinued) return ask(++stepsSince > 10 ? 'pay' : 'page', { n: ++n });
    return asks(...Array.from({ length: 6 }, () => ['page', { n: ++n }]));
  });
  const id = `${h.taskQueue}-continued`;
  const run = await h.start(h.agent({ model, tools, limits: { modelCalls: 100 } }), 'Go.', { id });
  await h.pending(run);
  const all = await eventsOf(run);
  const resumed = () => follow(run, { after: all.at(-6).cursor, follow: false }).done;
  expect(await bytesOf(async () => expect(await resumed()).toEqual(all.slice(-5)))).toBeLessThan(60_000);
  await run.cancel();
});

test('an approval can be decided as soon as its event has come, also when the run has put off writing its memo', async () => {
  const run = await runAfter(0);
  const verdicts = [];
  // A run puts off every fiftieth list of approvals.
  for await (const event of run.events()) {
    if (event.type === 'approval') verdicts.push(await run.decide(event.approval.id, { type: 'approve' }));
    if (verdicts.length === 53) break;
  }
  await run.cancel();
  expect(verdicts).toHaveLength(53);
});

test('a follower that skipped steps gets the whole usage of a terminated run, and hides nothing from an earlier one', async () => {
  const run = await runAfter(6);
  const before = await eventsOf(run);
  const late = follow(run, { after: before.at(-2).cursor });
  await until(() => late.seen.length === 1);
  const early = follow(run);
  await until(() => early.seen.length === before.length);
  await h.client.temporal.workflow.getHandle(run.id).terminate();

  const all = await eventsOf(run);
  expect(all.at(-1).ending).toMatchObject({ code: 'terminated', usage: { modelCalls: 7, toolCalls: 6 } });
  expect(await early.done).toEqual(all);
  expect(await late.done).toEqual(all.slice(before.length - 1));
});

test('a run that was reset can be resumed after any event, also in the part that was copied', async () => {
  const run = await runAfter(6);
  const [old] = await h.pending(run);
  await reset(h.client, run.id);
  const { id } = await until(async () => (await run.approvals()).find(({ args }) => args.n !== old.args.n));
  expect(await run.decide(id, { type: 'reject' })).toBe('applied');
  await run.cancel();
  await run.result().catch(() => {});
  const all = await eventsOf(run);
  for (const [index, { cursor }] of all.entries())
    expect(await follow(run, { after: cursor }).done).toEqual(all.slice(index + 1));
});

test('a follower asks nothing while a model that does not stream is at work, and less and less while a stream is silent', async () => {
  async function requestsWhileSilent(stream) {
    let answer;
    const model = h.model(() => new Promise((resolve) => (answer = resolve)), { stream });
    const { seen, done } = follow(await h.start(h.agent({ model })));
    await until(() => answer && seen.length === 2);
    await sleep(stream ? 2_000 : 300);
    wire.reset();
    await sleep(1_500);
    const { calls } = wire;
    wire.reset();
    answer(text('Done.'));
    await done;
    return calls;
  }
  expect(await requestsWhileSilent(false)).toEqual({});
  expect((await requestsWhileSilent(true)).DescribeWorkflowExecution).toBeLessThan(6);
});
