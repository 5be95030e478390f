/** Gathers what the parts of a run know about one call, for `plan`. */
import { briefOf, type Call, fingerprintOf } from '../call';
import { namesOf } from '../effects/shared-effect';
import { actionName } from '../effects/side-effect';
import type { Owners } from '../run/run';
import type { Known } from './plan';

export type Knowing = Owners<'budget' | 'input' | 'ledger' | 'mailbox' | 'progress' | 'rejections' | 'waits'>;

const actionNameOf = ({ tool, key, args, policy }: Call): string =>
  actionName({ tool, key, args: policy.undo ? args : undefined, brief: briefOf(args) });

export function knownOf(run: Knowing, call: Call): Known {
  const { host, budget, ledger, progress, waits } = run;
  const { repeats: limit } = budget.limits;
  const fingerprint = fingerprintOf(call);
  const repeat = call.policy.repeatable ? 'run' : progress.judgeRepeat(fingerprint, limit);
  const full = ledger.fullFor(call);
  const dropped = ledger.droppedOf(call);
  return {
    cancelled: host.cancelled(),
    hasNews: run.mailbox.hasNews,
    stop: budget.stop,
    repeated: repeat === 'run' ? undefined : { limit: limit!, isLoop: repeat === 'loop' },
    mustAskCallers: ledger.callersKeys.mustAsk(call),
    finished: ledger.finishedAs(call),
    hasToolCallsLeft: budget.hasRoomFor(call.tool),
    ledgerLimit: full && { ...full, stopsRun: run.switches.stopsWhenLedgerIsFull },
    mayRepeat: ledger.mayRepeat(call),
    dropped,
    hasActedSinceDrop: dropped && ledger.own.some(({ tool }) => tool === call.tool),
    resetAs: ledger.wasReset ? ledger.execution : undefined,
    autoApprove: run.input.autoApprove === true,
    hasApproval: waits.approvalOf(call.id) !== undefined,
    rejection: run.rejections.of(fingerprint),
    wasUndone: run.rejections.undone?.includes(actionNameOf(call)),
    isShared: call.quota !== undefined || namesOf(run, call).key !== undefined,
    keyChanges: waits.keyChanges,
  };
}
