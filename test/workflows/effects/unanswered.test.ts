import { ToolError } from '../../../src';
import { eventsOf, spyTool, until, useHarness } from '../../support/harness';
import { ask, text } from '../../support/model-server';

const h = useHarness();
const retry = { initialDelay: 10 };
const withStatus = (status) => Object.assign(new Error('No.'), { status });
const agentWith = (pay, calls = 1) =>
  h.agent({ model: h.model([...Array(calls).fill(ask('pay')), text('Done.')]), tools: [pay] });
const outcomeOf = (run) => until(async () => (await h.client.unknownOutcomes()).find(({ runId }) => runId === run.id));

test.each([
  [[429, 429, 429], 'failed'],
  [[502, 429, 409], 'unknown'],
  [[429, 502, 409], 'unknown'],
])('an idempotent call whose attempts get %p is %s', async (statuses, status) => {
  const pay = spyTool('pay', 'idempotent', (_, __, n) => Promise.reject(withStatus(statuses[n - 1])), { retry });
  const run = await h.start(agentWith(pay));
  await run.result();
  expect([pay.calls.length, await eventsOf(run, 'tool')]).toMatchObject([3, [{ status }]]);
});

test('the repeat of an unanswered idempotent call waits for a person, and gets the same idempotency key', async () => {
  const keys = [];
  const act = (_, { idempotencyKey }) => keys.push(idempotencyKey) > 3 || Promise.reject(withStatus(504));
  const run = await h.start(agentWith(spyTool('pay', 'idempotent', act, { retry }), 2));
  const [approval] = await until(async () => {
    const approvals = await run.approvals();
    return approvals.length > 0 && approvals;
  });
  expect([approval.why, keys.length]).toEqual(['unknown_outcome', 3]);
  await run.decide(approval.id, { type: 'approve' });
  await run.result();
  expect([keys.length, new Set(keys).size]).toEqual([4, 1]);
});

test('an idempotent call that is cancelled between two attempts is unknown', async () => {
  const pay = spyTool('pay', 'idempotent', () => Promise.reject(withStatus(502)), { retry: { initialDelay: '30s' } });
  const run = await h.start(agentWith(pay));
  const handle = h.client.temporal.workflow.getHandle(run.id);
  await until(async () => (await handle.describe()).raw.pendingActivities[0]?.lastFailure);
  await run.cancel();
  await expect(run.result()).rejects.toMatchObject({ code: 'cancelled', unknownOutcomes: [{ tool: 'pay' }] });
});

test('the idempotent call of a terminated run is listed', async () => {
  let answer;
  const run = await h.start(
    agentWith(spyTool('pay', 'idempotent', () => new Promise((resolve) => (answer = resolve)))),
  );
  await until(() => answer);
  await h.client.temporal.workflow.getHandle(run.id).terminate();
  answer('paid');
  const outcome = await outcomeOf(run);
  expect(outcome).toMatchObject({ tool: 'pay', cause: expect.stringContaining('terminated') });
  await h.client.settle(outcome, { type: 'happened', result: 'paid' });
});

test.each([
  [new Error('Declined.'), /^Declined\. The error .*throw a ToolError\.$/],
  [new ToolError('timeout', 'No answer.'), /^No answer\.$/],
])('the listed outcome of %p has advice only if a ToolError could help', async (error, cause) => {
  const run = await h.start(agentWith(spyTool('pay', 'write', () => Promise.reject(error))));
  await run.result();
  expect((await outcomeOf(run)).cause).toMatch(cause);
});
