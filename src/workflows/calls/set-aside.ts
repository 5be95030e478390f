/**
 * A message keeps a call from running, and leaves its approval open. The call is set aside until the model has replied:
 * the same call then takes over that approval, and any other course withdraws it.
 */
import { canonical } from '../../text';
import { type Call, isApproved, isValid, type Result, SKIPPED_FOR_NEW_MESSAGE } from '../call';
import type { Owners } from '../run/run';
import { type Closing, moveApproval, withdrawApproval, WITHDRAWN } from '../waits/approvals';

type Keeping = Closing & Owners<'calls'>;

/** A checkpoint cannot hold an approval, so a run with a long history puts it off for at most this many steps. */
const MAX_STEPS_PUT_OFF = 10;

export const SET_ASIDE: Result = {
  ...SKIPPED_FOR_NEW_MESSAGE,
  hint:
    'Read what they said. Make the call again with the same arguments if it still makes sense, and its request for ' +
    'approval keeps its place. If you do not, that request is withdrawn.',
};

/** Whether a call with this result has an approval, open or given, that it keeps. */
export const keepsApproval = ({ waits }: Owners<'waits'>, call: Call, result: Result): boolean =>
  waits.keepsApprovals &&
  result === SKIPPED_FOR_NEW_MESSAGE &&
  (waits.approvalOf(call.id) !== undefined || isApproved(call));

/** What an approver was shown, and what decides who has to approve. */
const termsOf = ({ tool, args, key, preview, ask, from }: Call): string =>
  canonical({ tool, args, key, preview, ask, from });

const isSameRequest = (earlier: Call, call: Call): boolean =>
  termsOf(earlier) === termsOf(call) && (call.approvers ?? 1) <= (earlier.approvers ?? 1);

/** Gives the calls of a new reply the approvals that they had before. It takes its turn among the decisions. */
export function takeOverApprovals(run: Keeping): Promise<void> {
  const { calls } = run;
  return run.inOrder.add(async () => {
    const moved = calls.open!.left.filter(isValid).flatMap((call) => {
      const earlier = calls.setAside.find((each) => isSameRequest(each, call));
      if (!earlier) return [];
      calls.recordMadeAgain(earlier.id, call.id);
      return moveApproval(run, earlier.id, call.id) ?? [];
    });
    if (moved.length === 0) return;
    run.publish();
    await run.note(...moved.map((approval) => ({ type: 'approval' as const, approval })));
  });
}

export async function withdrawSetAside(run: Keeping, reason: string): Promise<void> {
  for (const { id } of run.calls.setAside) {
    await withdrawApproval(run, id, reason);
    run.calls.recordDropped(id);
  }
}

/** Whether a run that has calls set aside can continue as new now. It withdraws them when it can wait no longer. */
export async function makeWayForCheckpoint(run: Keeping): Promise<boolean> {
  if (run.calls.recordCheckpointPutOff() <= MAX_STEPS_PUT_OFF) return false;
  await withdrawSetAside(run, WITHDRAWN.longHistory);
  return true;
}
