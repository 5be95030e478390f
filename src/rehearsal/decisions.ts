/** People's recorded decisions, given again to the same calls. */
import type { Approval, Decision } from '../protocol';
import type { Case } from './case';
import type { Move } from './move';
import type { PlayedEffect } from './played';
import type { RecordedApproval } from './recording';
import { isSameAction } from './same-action';

const isDecided = ({ decision, why }: RecordedApproval) =>
  decision !== undefined && decision !== 'withdrawn' && why !== 'paused';

/** An approval counts once, since its author agreed to one action. A refusal holds however often the call is made. */
export function takeDecision(played: Case, move: Move, { from, args }: Approval): RecordedApproval | undefined {
  const lines = played.script.like(move.place, move.tool, args);
  const ordered = move.twin && lines.includes(move.twin) ? [move.twin, ...lines] : lines;
  const decided = ordered.flatMap(({ call }) => call.approvals ?? []).filter((a) => isDecided(a) && a.from === from);
  const taken =
    decided.find((each) => !played.usedDecisions.has(each)) ??
    decided.findLast(({ decision }) => decision === 'reject' || decision === 'expired');
  if (!taken) return undefined;
  played.usedDecisions.add(taken);
  // The model now asks for what the person had made of its call.
  const isAsEdited = lines.every(({ call }) => call.askedArgs && !isSameAction(move.tool, call.askedArgs, args));
  return taken.decision === 'edit' && isAsEdited ? { ...taken, decision: 'approve' } : taken;
}

/** The signals that people sent, in their order. */
export function signalsOf(recorded: RecordedApproval, approval: Approval): Decision[] {
  const earlier = (recorded.approvedBy ?? []).map((by): Decision => ({ type: 'approve', by }));
  const last = closingSignal(recorded, approval);
  return last ? [...earlier, last] : earlier;
}

function closingSignal(recorded: RecordedApproval, { why }: Approval): Decision | undefined {
  const { decision: type, by, reason, args = null, result = null } = recorded;
  switch (type) {
    case 'approve':
    case 'reject':
      return { type, by, reason };
    case 'edit':
      return { type, by, reason, args };
    case 'happened':
    case 'not_happened':
      // If the unknown outcome was another run's, this case has none to settle.
      if (why !== 'unknown_outcome') return { type: 'approve', by };
      return type === 'happened' ? { type, by, reason, result } : { type, by, reason };
    case 'expired':
    case 'withdrawn':
    case undefined:
      return undefined;
  }
}

export const assumedApprovals = ({ approvers = 1 }: Approval): Decision[] =>
  Array.from({ length: approvers }, (_, index) => ({ type: 'approve', by: `rehearsal ${index + 1}` }));

export function earlierDecision({ script }: Case, move: Move): PlayedEffect['earlierDecision'] {
  const call = (move.twin ?? script.like(move.place, move.tool, move.askedArgs).at(-1))?.call;
  const decisions = call?.approvals?.filter(isDecided).map(({ decision }) => decision) ?? [];
  if (decisions.includes('reject')) return 'reject';
  if (call?.askedArgs !== undefined && !isSameAction(move.tool, call.args, move.askedArgs)) return 'edit';
  return decisions.includes('approve') || decisions.includes('edit') ? 'approve' : undefined;
}
