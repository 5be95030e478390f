import { scriptedModel } from '../../../src/testing';
import { useHarness } from '../../support/harness';

const h = useHarness();
const NON_CANCELLABLE_SCOPES_ARE_SHIELDED = 1;

test("a run's first task records the SDK's flag that keeps a cancel out of its ending", async () => {
  const { runId } = await h.run(h.agent({ model: scriptedModel(['Done.']) }));
  const { events } = await h.client.temporal.workflow.getHandle(runId).fetchHistory();
  const { sdkMetadata } = events.map((each) => each.workflowTaskCompletedEventAttributes).find(Boolean);
  expect(sdkMetadata.langUsedFlags).toContain(NON_CANCELLABLE_SCOPES_ARE_SHIELDED);
});
