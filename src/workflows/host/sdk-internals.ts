/** What the workflow relies on that the SDK does not publish. */
import { CancellationScope } from '@temporalio/workflow';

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
