/** What the workflow relies on that the SDK does not publish. */
import type { Payload, PayloadConverter } from '@temporalio/common';
import { CancellationScope, workflowInfo } from '@temporalio/workflow';

/** The SDK marks these as hidden. Its `proxyActivities` and `proxyLocalActivities` call them. */
export { scheduleActivity, scheduleLocalActivity } from '@temporalio/workflow';

/**
 * Keeps a cancel out of non-cancellable scopes, for the rest of the execution. The SDK does that only under an internal
 * flag, which it records in history when it first needs it. A workflow task just after a server's restart can fail to
 * set the flag, so this function makes the SDK need it at once. It schedules nothing.
 */
export function shieldFromCancel(): void {
  const cancelled = new CancellationScope();
  cancelled.cancel();
  const shield = new CancellationScope({ cancellable: false, parent: cancelled });
  new CancellationScope({ cancellable: true, parent: shield });
}

type WithActivator = { __TEMPORAL_ACTIVATOR__?: { payloadConverter?: PayloadConverter } };

/** Returns a function that decodes a signal's payload with the worker's converter, which the SDK hides from workflows. */
export function usersDecoder(): (payload: Payload) => unknown {
  const converter = (globalThis as WithActivator).__TEMPORAL_ACTIVATOR__?.payloadConverter;
  // Without the converter, every signal would pass for malformed and be dropped.
  if (!converter) throw new Error('Holdfast cannot find the payload converter in this version of the Temporal SDK.');
  const { namespace, workflowId } = workflowInfo();
  return (payload) => converter.fromPayload(payload, { type: 'workflow', namespace, workflowId });
}
