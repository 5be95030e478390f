// What a request counts for when a cancel or the time limit cuts it off.
import { randomUUID } from 'node:crypto';
import { agentTool } from '../../../src';
import { AgentClient } from '../../../src/client';
import { readTotals } from '../../../src/client/totals';
import { Server } from '../../../src/client/transport/server';
import { createWorker } from '../../../src/worker';
import { eventsOf, until, useHarness } from '../../support/harness';
import { ask, failure } from '../../support/model-server';

const h = useHarness();
const price = { input: 2, output: 10 };
const silent = (options?) => h.model(() => new Promise(() => {}), { price, ...options });
const endingOf = async (run) => (await run.result().catch(() => {}), (await eventsOf(run, 'end')).at(-1).ending);

async function cancelOnceSent(run, model) {
  await until(() => model.seen.requests.length > 0);
  await run.cancel();
  return endingOf(run);
}

test.each([{}, { local: true }])('a cancelled request counts in usage, events and totals, with %j', async (options) => {
  const model = silent(options);
  const run = await h.start(h.agent({ model }), 'word '.repeat(2_000));
  const { usage } = await cancelOnceSent(run, model);

  expect(usage).toMatchObject({ modelCalls: 1, outputTokens: 0, estimated: true, unpriced: false });
  expect(usage.inputTokens).toBeGreaterThan(2_000);
  expect(usage.costUsd).toBeCloseTo((usage.inputTokens * 2) / 1e6, 9);
  expect(await eventsOf(run, 'model_cut_off')).toMatchObject([{ step: 1, usage: { inputTokens: usage.tokens } }]);
  const { models } = await readTotals(new Server(h.client.temporal), run.id);
  expect(models).toMatchObject([{ calls: 1, tokens: usage.tokens, costUsd: usage.costUsd }]);
});

test("a sub-agent's counts for its caller, the thread's limits and a shared budget", async () => {
  const [model, thread, tenant] = [silent(), randomUUID(), randomUUID()];
  const agent = h.agent({
    model: h.model([ask('helper', { task: 'Help.' })], { price }),
    tools: [agentTool(h.agent({ name: 'helper', model }), { description: 'Helps.' })],
    threadLimits: { modelCalls: 3 },
    onLimit: 'stop',
    budget: { by: () => tenant, tokens: 1_000_000, per: 'month' },
  });
  const { usage } = await cancelOnceSent(await h.start(agent, 'Go.', { thread }), model);

  expect(usage).toMatchObject({ modelCalls: 2, estimated: true });
  await until(async () => (await h.client.budgets(tenant))[0].used === usage.tokens);
  expect(await h.run(agent, 'Again.', { thread })).toMatchObject({ reason: 'model_calls', usage: { modelCalls: 1 } });
});

test('a request that the time limit cuts off counts', async () => {
  const model = silent();
  const result = await h.run(h.agent({ model, limits: { duration: '4s' }, onLimit: 'stop' }));
  expect(model.seen.requests).toHaveLength(1);
  expect(result).toMatchObject({ reason: 'duration', usage: { modelCalls: 1, estimated: true } });
});

describe('nothing counts for a request', () => {
  const nothing = { modelCalls: 0, tokens: 0, estimated: false };

  test('that no worker took before a cancel or the time limit', async () => {
    const [model, taskQueue] = [silent(), randomUUID()];
    const agent = h.agent({ model, onLimit: 'stop' });
    const client = new AgentClient(h.client.temporal, { taskQueue });
    const settings = { address: h.address, taskQueue, agents: [agent], logLevel: 'ERROR', drainTime: 100 };
    const worker = await createWorker({ ...settings, concurrency: 2 });
    await worker.runUntil(async () => {
      await Promise.all([1, 2].map(() => client.start(agent.name, 'Take a slot.')));
      await until(() => model.seen.requests.length === 2);

      const cancelled = await client.start(agent.name, 'Go.');
      await until(async () => (await eventsOf(cancelled, 'model_start'))[0]);
      await cancelled.cancel();
      expect((await endingOf(cancelled)).usage).toMatchObject(nothing);
      const late = await client.start(agent.name, 'Go.', { limits: { duration: '4s' } });
      expect(await late.result()).toMatchObject({ reason: 'duration', usage: nothing });
      expect(await eventsOf(late, 'model_start')).toHaveLength(1);
    });
  });

  test('that failed, and waits for its next attempt', async () => {
    const model = h.model([failure(503)], { retry: { initialDelay: '1m', maxDelay: '1m' } });
    const run = await h.start(h.agent({ model }));
    const handle = h.client.temporal.workflow.getHandle(run.id);
    await until(async () => (await handle.describe()).raw.pendingActivities[0]?.lastFailure);
    expect((await cancelOnceSent(run, model)).usage).toMatchObject(nothing);
  });
});
