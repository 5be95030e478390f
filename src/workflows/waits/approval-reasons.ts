import type { Approval, DecisionType, EffectRecord } from '../../protocol';
import type { Call } from '../calls/call';
import { doubtsAbout } from '../policy/effects';
import type { Run } from '../run/run';

/** Why a call has to wait for a person. */
export interface Concerns extends Pick<Approval, 'why' | 'explanation' | 'decisions'> {
  /** An approval clears these and no others: it does not cover a doubt or a reset that comes after it. */
  names: string[];
  /** The unknown outcome that `happened` would settle. */
  doubt?: EffectRecord;
}

export function concernsOf({ state, input, execution }: Run, call: Call): Concerns | undefined {
  const doubts = doubtsAbout(state.ledger, call);
  const reset = state.wasReset && call.policy.effect !== 'read';
  const names = [
    ...doubts.map(({ runId, callId }) => `doubt ${runId} ${callId}`),
    ...(reset ? [`reset ${execution}`] : []),
    ...(call.ask === 'always' || (call.ask && !input.autoApprove) ? ['policy'] : []),
  ];
  if (names.every((name) => call.cleared.includes(name))) return undefined;

  const decisions: DecisionType[] = call.policy.decisions ?? ['approve', 'edit', 'reject'];
  const afterReset = 'The run was reset, so this call may have run before.';
  const [doubt] = doubts;
  if (doubt) {
    const sentences = [
      `The earlier call ${doubt.tool} ${doubt.brief} has an unknown outcome, and this one may repeat it. ${doubt.doubt}`,
      doubts.length > 1 && `So do ${doubts.length - 1} more.`,
      reset && afterReset,
    ];
    const explanation = sentences.filter(Boolean).join(' ');
    return {
      names,
      doubt,
      why: 'unknown_outcome',
      explanation,
      decisions: [...new Set([...decisions, 'reject', 'happened'] as const)],
    };
  }
  if (reset)
    return { names, why: 'reset', explanation: afterReset, decisions: [...new Set([...decisions, 'reject'] as const)] };
  const because = call.ask === 'always' ? 'may be a repeat: its key function failed' : 'needs approval';
  return { names, why: 'policy', explanation: `This call of ${call.tool} ${because}.`, decisions };
}
