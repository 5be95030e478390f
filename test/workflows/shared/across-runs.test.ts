// Keys, quotas and budgets on a Temporal server.
import { randomUUID } from 'node:crypto';
import { keyId } from '../../../src/agent/shared-ids';
import { createWorker } from '../../../src/worker';
import { eventsOf, pending, reset, spyTool, until, useHarness } from '../../support/harness';
import { ask, text, toolResults } from '../../support/model-server';

const h = useHarness();
const paysOnce = () =>
  h.model((request) =>
    request.messages.at(-1).role === 'tool' ? text(toolResults(request).at(-1)) : ask('pay', { cents: 300 }),
  );
const handleOf = (id) => h.client.temporal.workflow.getHandle(id);
const outcomeOf = (run) => until(async () => (await h.client.unknownOutcomes()).find(({ runId }) => runId === run.id));

/** An agent whose payments all have one global key. */
function payer(run = () => 'receipt 1', rest = {}) {
  const customer = `customer-${randomUUID()}`;
  const pay = spyTool('pay', 'write', run, { key: () => customer, keyScope: 'global', ...rest });
  return { pay, customer, agent: h.agent({ model: paysOnce(), tools: [pay] }) };
}

/** A run whose payment is under way until `answer` is called. */
async function holder() {
  let answer;
  const scene = payer((_, __, nth) => (nth === 1 ? new Promise((resolve) => (answer = resolve)) : 'again'));
  const run = await h.start(scene.agent);
  await until(() => answer);
  return { ...scene, run, answer };
}

test('of runs that race on two workers one pays, and no workflow id names the customer', async () => {
  const { agent, pay, customer } = payer(undefined, { quota: { by: () => customer, max: 5, per: '1h' } });
  const second = await createWorker({ address: h.address, taskQueue: h.taskQueue, agents: agent, drainTime: 100 });
  const results = await second.runUntil(() => Promise.all([1, 2, 3, 4].map(() => h.run(agent))));
  for (const { output } of results) expect(output).toContain('receipt 1');
  expect(pay.calls).toHaveLength(1);
  expect(await h.client.quota('pay', customer)).toEqual({ used: 1, max: 5, left: 4 });
  expect(await h.client.quota('pay', 'nobody')).toEqual({ used: 0 });

  const ids = await until(async () => {
    const listed = [];
    for await (const { workflowId } of h.client.temporal.workflow.list({ query: "TaskQueue = 'holdfast-shared'" }))
      listed.push(workflowId);
    return listed.includes(keyId('pay', customer)) && listed;
  });
  for (const id of ids) expect(id).toMatch(/^holdfast-(key|quota|budget)\/[0-9a-f]{64}(\/[\w-]+)?$/);
});

test('an approval is withdrawn when another run does the action', async () => {
  const { agent, pay } = payer(undefined, { needsApproval: true });
  const waiting = await h.start(agent);
  await pending(waiting);
  await h.run(agent, 'Go.', { autoApprove: true });
  expect((await waiting.result()).output).toContain('receipt 1');
  expect(await eventsOf(waiting, 'decision')).toMatchObject([{ decision: { type: 'withdrawn' } }]);
  expect(pay.calls).toHaveLength(1);
});

test.each([
  ['terminated', (run) => handleOf(run.id).terminate()],
  ['reset', (run) => reset(h.client, run.id)],
])('a holder that is %s leaves an unknown outcome, which holds other runs back', async (_, lose) => {
  const { agent, pay, run, answer } = await holder();
  const other = await h.start(agent);
  await lose(run);
  answer('late');
  expect(await pending(other)).toMatchObject([{ why: 'unknown_outcome' }]);
  await h.client.settle(await outcomeOf(run), { type: 'happened', result: 'receipt 2' });
  expect((await other.result()).output).toContain('receipt 2');
  expect(pay.calls).toHaveLength(1);
});

test('a key’s workflow closes after keyTtl, and the action can be done again', async () => {
  const { agent, pay, customer } = payer(undefined, { keyTtl: '1s' });
  await h.run(agent);
  await handleOf(keyId('pay', customer)).result();
  await h.run(agent);
  expect(pay.calls).toHaveLength(2);
});

test('a run that stopped at a budget is retried once another has given its lease back', async () => {
  let answer;
  const tenant = randomUUID();
  const model = h.model((_, index) => (index === 0 ? new Promise((resolve) => (answer = resolve)) : text('Done.')));
  const agent = h.agent({ model, onLimit: 'stop', budget: { by: () => tenant, tokens: 8_000, per: 'month' } });
  const long = 'word '.repeat(4_000);
  expect(await h.client.budgets(tenant)).toEqual([]);
  const first = await h.start(agent, long);
  await until(() => answer);
  const second = await h.start(agent, long);
  expect(await second.result()).toMatchObject({ status: 'stopped', reason: 'budget' });

  answer(text('Done.'));
  const results = [await first.result()];
  await second.retry();
  results.push(await second.result());
  expect(results).toMatchObject([{ status: 'completed' }, { status: 'completed' }]);
  const used = results[0].usage.tokens + results[1].usage.tokens;
  expect(await h.client.budgets(tenant)).toMatchObject([
    { measure: 'tokens', per: 'month', used, max: 8_000, left: 8_000 - used },
  ]);
});

describe('freeing a key', () => {
  test('lets the right amount be paid, records who did it, and keeps the first payment from being undone again', async () => {
    const undo = jest.fn();
    const { agent, pay, customer } = payer(undefined, { undo });
    const first = await h.start(agent);
    await first.result();
    expect(await h.client.key('pay', customer)).toMatchObject({ done: [{ runId: first.id }], freed: [] });

    const record = { runId: first.id, by: 'lead', reason: 'Reversed by hand.' };
    await h.client.freeKey('pay', customer, { by: 'lead', reason: 'Reversed by hand.' });
    expect(await h.client.key('pay', customer)).toMatchObject({ done: [], freed: [record] });
    await h.run(agent);
    expect(pay.calls).toHaveLength(2);
    expect(await first.undo()).toMatchObject({ notUndone: [{ cause: expect.stringContaining('lead has freed') }] });
    expect(undo).not.toHaveBeenCalled();
  });

  test("frees one tenant's action alone", async () => {
    const { agent, customer } = payer();
    await h.run(agent, 'Go.', { labels: { tenant: 'a' } });
    const second = await h.start(agent, 'Go.', { labels: { tenant: 'b' } });
    await second.decide((await pending(second))[0].id, { type: 'approve' });
    await second.result();
    await expect(h.client.freeKey('pay', customer, { by: 'lead' })).rejects.toMatchObject({ code: 'ambiguous' });
    await h.client.freeKey('pay', customer, { by: 'lead', labels: { tenant: 'a' } });
    expect((await h.client.key('pay', customer)).done).toMatchObject([{ runId: second.id }]);
  });

  test('is refused for a key that is unused, in flight or unknown', async () => {
    const refusalOf = (key) => h.client.freeKey('pay', key, { by: 'lead' }).catch(({ code }) => code);
    expect(await refusalOf('unused')).toBe('not_found');
    const { run, customer, answer } = await holder();
    expect(await refusalOf(customer)).toBe('in_flight');
    answer(Promise.reject(new Error('Bad gateway')));
    await run.result();
    expect(await refusalOf(customer)).toBe('unknown_outcome');
  });
});
