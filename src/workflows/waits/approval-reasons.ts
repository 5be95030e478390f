import type { Approval, CallQuota, DecisionType } from '../../protocol';
import type { Call } from '../calls/call';
import type { Ledger } from '../effects/ledger';
import { fromRecord, isSameCall, isUnknown, type UnknownEffect } from '../effects/side-effect';

/** Why a call has to wait for a person. */
export interface ApprovalReasons extends Pick<Approval, 'why' | 'explanation' | 'decisions'> {
  /** An approval clears these and no others: it does not cover an unknown outcome or a reset that comes after it. */
  names: string[];
  /** The unknown outcome that `happened` is about. */
  earlier?: UnknownEffect;
}

const AFTER_RESET = 'The run was reset, so this call may have run before.';

export const unknownReason = ({ runId, callId }: Pick<UnknownEffect, 'runId' | 'callId'>): string =>
  `unknown ${runId} ${callId}`;

/** An edit that changes the amount is asked about again. */
export const quotaReason = (quota: CallQuota): string =>
  'id' in quota ? `quota ${quota.id} ${quota.amount}` : 'quota';

/** Undefined when the call may run. */
export function approvalReasons(
  { ledger, input }: { ledger: Ledger; input: { autoApprove?: boolean } },
  call: Call,
): ApprovalReasons | undefined {
  const unknown = mayRepeat(ledger, call);
  const reset = ledger.wasReset && call.policy.effect !== 'read';
  const overQuota = whyOverQuota(call);
  const byPolicy = call.ask === 'always' || (call.ask && !input.autoApprove);
  const names = [
    ...unknown.map(unknownReason),
    ...(reset ? [`reset ${ledger.execution}`] : []),
    ...(overQuota ? [quotaReason(call.quota!)] : []),
    ...(byPolicy ? ['policy'] : []),
  ];
  if (names.every((name) => call.cleared.includes(name))) return undefined;

  const decisions: DecisionType[] = call.policy.decisions ?? ['approve', 'edit', 'reject'];
  const decisionsWith = (...more: DecisionType[]) => [...new Set([...decisions, ...more])];
  const [earlier] = unknown;
  const explanation = [
    earlier && `The earlier call ${earlier.tool} ${earlier.brief} has an unknown outcome, and this one may repeat it.`,
    earlier?.outcome.cause,
    unknown.length > 1 && `So do ${unknown.length - 1} more.`,
    reset && AFTER_RESET,
    overQuota,
  ]
    .filter(Boolean)
    .join(' ');
  if (earlier)
    return { names, earlier, why: 'unknown_outcome', explanation, decisions: decisionsWith('reject', 'happened') };
  if (reset || overQuota)
    return { names, why: reset ? 'reset' : 'quota', explanation, decisions: decisionsWith('reject') };
  const because = call.ask === 'always' ? 'may be a repeat: its key function failed' : 'needs approval';
  return { names, why: 'policy', explanation: `This call of ${call.tool} ${because}.`, decisions };
}

/** Those that the run knows of, and then those that its shared key does. */
function mayRepeat(ledger: Ledger, call: Call): UnknownEffect[] {
  const known = ledger.mayRepeat(call);
  const ofKey = call.seen?.key?.type === 'unknown' ? call.seen.key.effects.map(fromRecord).filter(isUnknown) : [];
  const isNew = (effect: UnknownEffect) =>
    !call.settled?.includes(effect.outcomeId!) && !known.some((each) => isSameCall(each, effect));
  return [...known, ...ofKey.filter(isNew)];
}

function whyOverQuota({ tool, quota, seen }: Call): string | undefined {
  if (!quota) return undefined;
  if ('problem' in quota) return `This call cannot be counted against the quota of ${tool}: ${quota.problem}`;
  if (seen?.quotaUsed === undefined) return undefined;
  const { amount, max } = quota;
  const [used, over] = [seen.quotaUsed, seen.quotaUsed + amount - max].map((sum) => Number(sum.toPrecision(12)));
  return `This call is ${over} over the quota of ${tool}: it takes ${amount}, and ${used} of ${max} are used.`;
}
