/** What the workflow relies on that the SDK does not publish. */
import { CancellationScope } from '@temporalio/workflow';

/**
 * Keeps a cancel out of scopes that cannot be cancelled, for the rest of the execution. The SDK does that only under a
 * flag, which it records at its first use, and a task just after a server's restart has been seen to miss it. This is
 * that first use. It schedules nothing.
 */
export function shieldFromCancel(): void {
  const cancelled = new CancellationScope();
  cancelled.cancel();
  const shield = new CancellationScope({ cancellable: false, parent: cancelled });
  new CancellationScope({ cancellable: true, parent: shield });
}
