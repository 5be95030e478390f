import { spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';

const h = useHarness();

test('a write runs once even when an operator raises its attempts', async () => {
  let fail;
  const pay = spyTool('pay', 'write', () => new Promise((_, reject) => (fail = reject)));
  const run = await h.start(h.agent({ model: h.model([ask('pay'), text('Done.')]), tools: [pay] }));
  await until(() => pay.calls.length);
  // The short heartbeat timeout ends the first attempt.
  await h.client.temporal.workflowService.updateActivityOptions({
    namespace: 'default',
    execution: { workflowId: run.id },
    type: 'holdfast.tool',
    activityOptions: { heartbeatTimeout: { nanos: 10_000_000 }, retryPolicy: { maximumAttempts: 5 } },
    updateMask: { paths: ['heartbeat_timeout', 'retry_policy.maximum_attempts'] },
  });
  // After the second attempt, the run waits for a late result of the first.
  const handle = h.client.temporal.workflow.getHandle(run.id);
  await until(
    async () => (await handle.describe()).raw.pendingActivities[0]?.activityType.name === 'holdfast.reconcile',
  );
  fail(new Error('The line went dead.'));
  const { unknownOutcomes } = await run.result();
  expect(unknownOutcomes).toMatchObject([{ tool: 'pay', cause: expect.stringContaining('another attempt') }]);
  expect(pay.calls).toHaveLength(1);
});
