// Calls that a real pause holds. A pause covers the whole namespace, so each test pauses a label of its own.
import { randomUUID } from 'node:crypto';
import { agentTool } from '../../../src';
import { createWorker } from '../../../src/worker';
import { useFleet } from '../../support/fleet';
import { eventsOf, spyTool, until, useHarness } from '../../support/harness';
import { ask, asks, text, toolResults } from '../../support/model-server';

const h = useHarness();
const fleet = useFleet();

const paysOnce = (request) =>
  toolResults(request).length > 0 ? text(toolResults(request).join('\n')) : ask('pay', { cents: 300 });
const heldIn = (run) => until(async () => (await run.waits()).find(({ pauseId }) => pauseId));
async function all(listing) {
  const rows = [];
  for await (const row of listing) rows.push(row);
  return rows;
}
const newScope = () => ({ labels: { tenant: randomUUID() } });
const pause = (scope) => h.client.pause(scope, { reason: 'Wrong amounts.', by: 'ops' });
const unpause = (scope, options) => h.client.unpause(scope, { by: 'ann', ...options });

test.concurrent('an approved call waits, is no side effect meanwhile, and runs once', async () => {
  const [scope, pay] = [newScope(), spyTool('pay', 'write', () => 'paid', { needsApproval: true })];
  const run = await h.start(h.agent({ model: h.model(paysOnce), tools: [pay] }), 'Go.', scope);
  const [{ id }] = await h.pending(run);
  await pause(scope);
  await run.decide(id, { type: 'approve', by: 'lead' });
  expect(await heldIn(run)).toMatchObject({ type: 'paused', tool: 'pay', cause: expect.stringMatching(/ops.*Wrong/) });
  expect([pay.calls, await run.sideEffects(), await eventsOf(run, 'tool')]).toEqual([[], [], []]);

  await unpause(scope);
  expect(await run.result()).toMatchObject({ output: 'paid', usage: { toolCalls: 1 } });
  expect(pay.calls).toHaveLength(1);
  expect(await run.sideEffects()).toMatchObject([{ status: 'done' }]);
  const events = await eventsOf(run, 'approval', 'tool_start', 'wait', 'wait_ended', 'tool');
  expect(events.map(({ type }) => type)).toEqual(['approval', 'tool_start', 'wait', 'wait_ended', 'tool']);
});

test.concurrent("a pause of an agent holds its sub-agent's call", async () => {
  const pay = spyTool('pay', 'idempotent', () => 'paid');
  const helper = agentTool(h.agent({ model: h.model(paysOnce), tools: [pay] }), { name: 'help', description: 'Pays.' });
  const agent = h.agent({ model: h.model([ask('help', { task: 'Pay.' }), text('Done.')]), tools: [helper] });
  await pause({ agent: agent.name });
  const run = await h.start(agent);
  expect(await heldIn(run)).toMatchObject({ runId: `${run.id}/1.1` });
  expect(pay.calls).toEqual([]);
  await unpause({ agent: agent.name });
  expect(await run.result()).toMatchObject({ status: 'completed' });
  expect(pay.calls).toHaveLength(1);
});

test.concurrent("a pause of a sub-agent's tool holds the calls within it, and lists those in flight", async () => {
  let finish;
  const finished = new Promise((resolve) => (finish = resolve));
  const [scope, pay] = [{ ...newScope(), tool: 'desk' }, spyTool('pay', 'write', () => finished)];
  const calling = (name, agent) =>
    h.agent({
      model: h.model([ask(name, { task: 'Pay.' }), text('Done.')]),
      tools: [agentTool(agent, { name, description: 'Pays.' })],
    });
  const payer = h.agent({ model: h.model([ask('pay', { n: 1 }), ask('pay', { n: 2 }), text('Paid.')]), tools: [pay] });
  const run = await h.start(calling('desk', calling('clerk', payer)), 'Go.', { labels: scope.labels });
  await until(() => pay.calls.length === 1);
  const { inFlight } = await pause(scope);
  finish('paid');
  expect(inFlight).toMatchObject([{ runId: `${run.id}/1.1/1.1`, tool: 'pay' }]);
  expect(await heldIn(run)).toMatchObject({ runId: `${run.id}/1.1/1.1`, callId: '2.1' });
  expect(pay.calls).toHaveLength(1);
  expect(await unpause(scope)).toMatchObject({ held: 1 });
  await run.result();
  expect(pay.calls).toHaveLength(2);
});

test.concurrent("one tenant's rejection adds nothing to the history of another's held run", async () => {
  const [own, other] = [newScope(), newScope()];
  await Promise.all([pause(own), pause(other)]);
  const agent = h.agent({ model: h.model(paysOnce), tools: [spyTool('pay', 'write')] });
  const run = await h.start(agent, 'Go.', other);
  await heldIn(run);
  await unpause(own, { reject: true });
  const { events } = await h.client.temporal.workflow.getHandle(run.id).fetchHistory();
  expect(events.filter((each) => each.workflowExecutionSignaledEventAttributes)).toEqual([]);
  await unpause(other);
  await run.result();
});

test.concurrent('a cancel, a message and a termination each end the wait, and nothing is unknown', async () => {
  const [scope, pay] = [newScope(), spyTool('pay', 'write')];
  const agent = h.agent({ model: h.model(paysOnce), tools: [pay] });
  await pause(scope);
  const runs = await Promise.all([1, 2, 3].map(() => h.start(agent, 'Go.', scope)));
  await Promise.all(runs.map(heldIn));
  await runs[0].cancel();
  await runs[1].send('Never mind.');
  await h.client.temporal.workflow.getHandle(runs[2].id).terminate();
  await Promise.allSettled(runs.map((run) => run.result()));

  const endings = await Promise.all(runs.map(async (run) => (await eventsOf(run, 'end'))[0].ending));
  const nothing = { unknownOutcomes: [], usage: { toolCalls: 0 } };
  expect(endings).toMatchObject(['cancelled', 'completed', 'failed'].map((status) => ({ status, ...nothing })));
  for (const run of runs) {
    expect(await eventsOf(run, 'tool')).toMatchObject([{ kind: 'not_run', attempts: 0 }]);
    expect(await run.sideEffects()).toEqual([]);
  }
  await unpause(scope);
  expect(pay.calls).toEqual([]);
});

test.concurrent('a held call frees its key and its quota, and asks them again afterwards', async () => {
  const [scope, id] = [newScope(), randomUUID()];
  const shared = { key: () => id, keyScope: 'global', quota: { by: () => id, max: 1, per: '1h' } };
  const pay = spyTool('pay', 'write', () => 'receipt 1', shared);
  const [first, second] = [1, 2].map(() => h.agent({ model: h.model(paysOnce), tools: [pay] }));
  await pause({ agent: first.name });
  const held = await h.start(first, 'Go.', scope);
  await heldIn(held);
  expect(await h.run(second, 'Go.', scope)).toMatchObject({ output: 'receipt 1' });
  await unpause({ agent: first.name });
  expect((await held.result()).output).toMatch(/already done[^]*receipt 1/);
  expect(pay.calls).toHaveLength(1);
});

test.concurrent('a rejection answers the held call and those behind it, and names who rejected', async () => {
  const [scope, pay] = [newScope(), spyTool('pay', 'write')];
  const model = h.model([asks(['pay', { cents: 1 }], ['pay', { cents: 2 }]), ask('pay', { cents: 1 }), text('Done.')]);
  await pause(scope);
  const run = await h.start(h.agent({ model, tools: [pay] }), 'Go.', scope);
  await heldIn(run);
  await unpause(scope, { reject: true, reason: 'Bad deploy.' });
  await run.result();
  expect(pay.calls).toEqual([]);
  expect(toolResults(model.seen.requests.at(-1))).toEqual(Array(3).fill(expect.stringMatching(/rejected.*Bad deploy/)));
  const rejection = { paused: true, decision: { type: 'reject', by: 'ann', reason: 'Bad deploy.' } };
  expect(await eventsOf(run, 'decision')).toMatchObject([rejection, rejection]);
  await until(async () => (await all(h.client.list(scope)))[0]?.state === 'completed');
  const audited = { why: 'paused', decision: 'reject', by: 'ann', args: { cents: expect.any(Number) } };
  expect(await all(h.client.decisions(scope))).toMatchObject([audited, audited]);
  expect(await all(h.client.sideEffects(scope))).toEqual([]);
});

test.concurrent(
  'a rejection reaches a call that no worker has seen, and those behind it, but no later call',
  async () => {
    const [scope, taskQueue] = [newScope(), randomUUID()];
    const [pay, mail] = [spyTool('pay', 'write', () => 'paid', { taskQueue }), spyTool('mail', 'write')];
    const model = h.model([asks(['pay', { cents: 1 }], ['mail', {}]), ask('pay', { cents: 2 }), text('Done.')]);
    const agent = h.agent({ model, tools: [pay, mail] });
    await pause(scope);
    const run = await h.start(agent, 'Go.', scope);
    await until(async () => {
      const { raw } = await h.client.temporal.workflow.getHandle(run.id).describe();
      return raw.pendingActivities.some(({ activityType }) => activityType.name === 'holdfast.tool');
    });
    await unpause(scope, { reject: true });
    const worker = await createWorker({
      address: h.address,
      taskQueue,
      agents: [agent],
      logLevel: 'ERROR',
      drainTime: 100,
    });
    const running = worker.run();
    await run.result().finally(() => (worker.shutdown(), running));
    expect((await eventsOf(run, 'tool')).map(({ kind }) => kind)).toEqual(['rejected', 'rejected', undefined]);
    expect([pay.calls.length, mail.calls.length]).toEqual([1, 0]);
  },
);

test('a held call outlasts its worker, and a pause that is lifted with no worker', async () => {
  const { start, worker, ledger, home } = await fleet(`export default agent([tool('pay')]);`, paysOnce);
  const scope = newScope();
  const [first] = await Promise.all([worker(), pause(scope)]);
  const run = await start(scope);
  await heldIn(run);
  await first.kill('SIGKILL');
  const { stdout } = await home.run('show', run.id);
  expect(stdout).toMatch(/waits for the end of a pause, with pay held\n.*Wrong amounts/);
  expect(stdout).not.toContain('… pay');
  await unpause(scope);
  await worker();
  expect(await run.result()).toMatchObject({ output: 'pay', unknownOutcomes: [] });
  expect(ledger()).toEqual(['pay']);
}, 120_000);
