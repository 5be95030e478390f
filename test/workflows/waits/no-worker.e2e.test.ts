// What a run makes of signals and timers that came while it had no worker.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createWorker } from '../../../src/worker';
import { pending, spyTool, useHarness } from '../../support/harness';
import { ask, asks, text } from '../../support/model-server';

const h = useHarness();

/** Starts a run on a task queue of its own. `work` gives that queue a worker until its argument has resolved. */
async function startAlone(agent, options) {
  const [taskQueue, workflowId] = [randomUUID(), randomUUID()];
  const args = [{ agent: agent.name, input: 'Go.' }];
  const handle = await h.client.temporal.workflow.start('agentRun', { taskQueue, workflowId, args, ...options });
  const settings = { address: h.address, taskQueue, agents: [agent], logLevel: 'ERROR', drainTime: 100 };
  return {
    handle,
    run: h.client.get(workflowId),
    work: async (until) => (await createWorker(settings)).runUntil(until),
  };
}

test.each([
  ['before the expiry counts', 0, 1],
  ['after the expiry never wins', 1, 0],
])('a decision sent %s, though a worker reads it later', async (_, isLate, payments) => {
  const pay = spyTool('pay', 'write', () => 'paid', { needsApproval: true });
  const agent = h.agent({ model: h.model([ask('pay'), text('Done.')]), tools: [pay], approvalTimeout: '8s' });
  const { handle, run, work } = await startAlone(agent);
  const [{ id: approvalId, expiresAt }] = await work(() => pending(run));
  const expiry = sleep(Date.parse(expiresAt) + 200 - Date.now());

  if (isLate) await expiry;
  await handle.signal('decide', { approvalId, type: 'approve' });
  await expiry;
  await work(() => run.result());
  expect(pay.calls).toHaveLength(payments);
});

test('200 approvals that close at once write the memo a few dozen times, and it ends up right', async () => {
  const pay = spyTool('pay', 'write', () => 'paid', { needsApproval: true });
  const model = h.model([asks(...Array.from({ length: 200 }, (_, n) => ['pay', { n }]))]);
  const { handle, run, work } = await startAlone(h.agent({ model, tools: [pay] }), { workflowTaskTimeout: '60s' });
  await work(async () => {
    await pending(run, 200);
    await run.cancel();
    await expect(run.result()).rejects.toMatchObject({ code: 'cancelled' });
  });
  const { events } = await handle.fetchHistory();
  expect(events.filter((event) => event.workflowPropertiesModifiedEventAttributes).length).toBeLessThan(120);
  expect((await handle.describe()).memo.holdfast.state).toBe('cancelled');
});
