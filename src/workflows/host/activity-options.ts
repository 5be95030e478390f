import type { LocalActivityOptions } from '@temporalio/workflow';
import type { Schedule } from '../policy/schedule';

/** A schedule in Temporal's words, as far as local and other activities share them. */
export const activityOptions = ({ timeoutMs, retry, onCancel, withinMs, summary }: Schedule): LocalActivityOptions => ({
  startToCloseTimeout: timeoutMs,
  scheduleToCloseTimeout: withinMs === undefined ? undefined : Math.max(1, withinMs),
  retry: { maximumAttempts: retry.attempts, initialInterval: retry.initialMs, maximumInterval: retry.maxMs },
  cancellationType: onCancel === 'wait' ? 'WAIT_CANCELLATION_COMPLETED' : 'TRY_CANCEL',
  summary,
});
