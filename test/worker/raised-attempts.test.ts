import { spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';

const h = useHarness();

test('a write runs once even when an operator raises its attempts', async () => {
  let release;
  const pay = spyTool('pay', 'write', () => new Promise((resolve) => (release = resolve)), { timeout: '3s' });
  const run = await h.start(h.agent({ model: h.model([ask('pay'), text('Done.')]), tools: [pay] }));
  await until(() => pay.calls.length);
  // The short heartbeat timeout ends the first attempt.
  await h.client.temporal.workflowService.updateActivityOptions({
    namespace: 'default',
    execution: { workflowId: run.id },
    type: 'holdfast.tool',
    activityOptions: { heartbeatTimeout: { nanos: 500_000_000 }, retryPolicy: { maximumAttempts: 5 } },
    updateMask: { paths: ['heartbeat_timeout', 'retry_policy.maximum_attempts'] },
  });
  const { unknownOutcomes } = await run.result();
  release();
  expect(unknownOutcomes).toMatchObject([{ tool: 'pay', cause: expect.stringContaining('another attempt') }]);
  expect(pay.calls).toHaveLength(1);
});
