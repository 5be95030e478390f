import type { Approval, DecisionType } from '../../protocol';
import type { Call } from '../calls/call';
import type { Ledger } from '../effects/ledger';
import type { UnknownEffect } from '../effects/side-effect';

/** Why a call has to wait for a person. */
export interface ApprovalReasons extends Pick<Approval, 'why' | 'explanation' | 'decisions'> {
  /** An approval clears these and no others: it does not cover an unknown outcome or a reset that comes after it. */
  names: string[];
  /** The unknown outcome that `happened` is about. */
  earlier?: UnknownEffect;
}

const AFTER_RESET = 'The run was reset, so this call may have run before.';

/** Undefined when the call may run. */
export function approvalReasons(
  { ledger, input }: { ledger: Ledger; input: { autoApprove?: boolean } },
  call: Call,
): ApprovalReasons | undefined {
  const unknown = ledger.mayRepeat(call);
  const reset = ledger.wasReset && call.policy.effect !== 'read';
  const byPolicy = call.ask === 'always' || (call.ask && !input.autoApprove);
  const names = [
    ...unknown.map(({ runId, callId }) => `unknown ${runId} ${callId}`),
    ...(reset ? [`reset ${ledger.execution}`] : []),
    ...(byPolicy ? ['policy'] : []),
  ];
  if (names.every((name) => call.cleared.includes(name))) return undefined;

  const decisions: DecisionType[] = call.policy.decisions ?? ['approve', 'edit', 'reject'];
  const decisionsWith = (...more: DecisionType[]) => [...new Set([...decisions, ...more])];
  const [earlier] = unknown;
  if (earlier) {
    const sentences = [
      `The earlier call ${earlier.tool} ${earlier.brief} has an unknown outcome, and this one may repeat it.`,
      earlier.outcome.cause,
      unknown.length > 1 && `So do ${unknown.length - 1} more.`,
      reset && AFTER_RESET,
    ];
    const explanation = sentences.filter(Boolean).join(' ');
    return { names, earlier, why: 'unknown_outcome', explanation, decisions: decisionsWith('reject', 'happened') };
  }
  if (reset) return { names, why: 'reset', explanation: AFTER_RESET, decisions: decisionsWith('reject') };
  const because = call.ask === 'always' ? 'may be a repeat: its key function failed' : 'needs approval';
  return { names, why: 'policy', explanation: `This call of ${call.tool} ${because}.`, decisions };
}
