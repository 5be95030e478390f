import { CompleteAsyncError, Context } from '@temporalio/activity';

const SLOT_MS = 1_000;

/**
 * Lets a slow hook finish outside its activity slot, and reports its end to Temporal then. A reply with a hundred
 * approvals would otherwise fill every slot with hooks that wait for one dead service, again at each retry.
 */
export async function leavingSlotIfSlow(hook: Promise<unknown>): Promise<void> {
  const { client, info } = Context.current();
  let timer: NodeJS.Timeout | undefined;
  const slow = new Promise<'slow'>((resolve) => (timer = setTimeout(resolve, SLOT_MS, 'slow')));
  const first = await Promise.race([hook.then(() => 'done'), slow]).finally(() => clearTimeout(timer));
  if (first === 'done') return;

  hook
    .then(
      () => client.activity.complete(info.taskToken, undefined),
      (error: unknown) => client.activity.fail(info.taskToken, error),
    )
    // The run has ended, or the worker has stopped. In that case Temporal times the attempt out and makes another.
    .catch(() => {});
  throw new CompleteAsyncError();
}
