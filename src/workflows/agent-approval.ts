import * as temporal from '@temporalio/workflow';
import { type Activities, type ApprovalClosing, type FollowedApproval, SIGNALS } from '../protocol';
import { isObject } from '../text';
import { activityOptions } from './host/activity-options';
import { onConvertedSignal } from './host/signals';
import { NOTIFY } from './policy/schedule';

const RUN_GONE: ApprovalClosing = { outcome: { type: 'withdrawn', reason: 'The run was terminated or reset.' } };

/**
 * Calls the two hooks of one approval, in order. It is a child of the run and outlasts it, so the run waits for neither
 * hook. Temporal cancels it when the run ends. If no closing has come by then, the run had no chance to send one.
 */
export async function agentApproval({ notifies, ...notice }: FollowedApproval): Promise<void> {
  const hooks = temporal.proxyActivities<Activities>(activityOptions(NOTIFY));
  let closing: ApprovalClosing | undefined;
  let runHasEnded = false;
  onConvertedSignal(SIGNALS.approvalClosed, (signal) => {
    if (isObject(signal) && isObject(signal.outcome)) closing ??= signal as unknown as ApprovalClosing;
  });
  temporal.CancellationScope.current().cancelRequested.catch(() => (runHasEnded = true));

  await temporal.CancellationScope.nonCancellable(async () => {
    if (notifies) await hooks['holdfast.notify'](notice).catch(() => {});
    await temporal.condition(() => closing !== undefined || runHasEnded);
    await hooks['holdfast.onApprovalClosed']({ ...notice, ...(closing ?? RUN_GONE) });
  });
}
