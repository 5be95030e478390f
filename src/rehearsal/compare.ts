/** Compares what today's agent did with what the recording holds. */
import { canonical } from '../text';
import type { Pairing } from './pairing';
import type { Played } from './played';
import type { RecordedCall, RecordedEnding, RecordedStep, Recording } from './recording';
import type { Comparison, RehearsedCall } from './report';

const callsIn = (steps: RecordedStep[]): RecordedCall[] =>
  steps.flatMap(({ calls }) => calls.flatMap((call) => [call, ...callsIn(call.subAgent?.steps ?? [])]));

export const endingName = ({ status, code, reason }: RecordedEnding): string =>
  (code ?? reason) ? `${status} (${code ?? reason})` : status;

export async function compare(recording: Recording, played: Played, pairing: Pairing): Promise<Comparison> {
  const { stopped, steps, ending, usage } = played;
  const isWhole = !stopped && !recording.incomplete && recording.ending !== undefined;
  const shown = (call: RehearsedCall) => pairing.shown(call);
  const recorded = callsIn(recording.steps);
  const left = [...played.unmatched];
  const open = recorded.filter(({ outcome }) => outcome === 'open');
  const fresh = played.effects.filter((each) => !each.matches && !takeEqual(left, each) && !takeEqual(open, each));
  const added: Comparison['added'] = [];
  const changed: Comparison['changed'] = [];
  for (const effect of fresh) {
    const was = effect.earlierDecision === 'reject' ? undefined : await pairing.takeReplaced(left, effect);
    if (was) changed.push({ ...shown(effect), was: shown(was) });
    else added.push(shown(effect));
  }

  const unasked = played.effects.flatMap((each) =>
    each.earlierDecision && !each.needsApproval ? [{ ...shown(each), decision: each.earlierDecision }] : [],
  );
  const [was, now] = [recording.ending, ending].map((each) => each && endingName(each));
  const found = {
    added,
    dropped: isWhole ? left.map(shown) : [],
    changed,
    ...(isWhole && was && now && was !== now && { changedEnding: { was, now } }),
    approvals: compareApprovals(recorded, played, isWhole ? undefined : unasked),
    unasked,
  };
  const proposedAgain = played.approvals.flatMap(({ decision, ...call }) =>
    decision === 'reject' || decision === 'edit' ? [{ ...shown(call), decision }] : [],
  );
  const differs = Object.values(found).some((each) => !Array.isArray(each) || each.length > 0);
  const verdict = differs ? 'changed' : isWhole ? 'same' : 'inconclusive';
  return { verdict, ...found, proposedAgain, liveReads: played.liveReads.map(shown), stopped, steps, ending, usage };
}

/** A call that waits for a decision has no match, although it may be the recorded action. */
function takeEqual(calls: RecordedCall[], { tool, args }: RehearsedCall): boolean {
  const index = calls.findIndex((each) => each.tool === tool && canonical(each.args) === canonical(args));
  return index >= 0 && calls.splice(index, 1).length > 0;
}

/** In a case that stopped early, an approval counts as gone only if its call was seen to run unasked. */
function compareApprovals(recorded: RecordedCall[], played: Played, seenUnasked?: RehearsedCall[]) {
  const before = recorded.flatMap(({ tool, approvals = [] }) =>
    approvals.filter(({ why }) => why !== 'paused').map(({ decision }) => ({ tool, decision })),
  );
  const tools = new Set([...before, ...played.approvals].map(({ tool }) => tool));
  return [...tools].flatMap((tool) => {
    const was = before.filter((each) => each.tool === tool);
    const now = played.approvals.filter((each) => each.tool === tool);
    const undecided = was.filter(({ decision }) => !decision || decision === 'withdrawn').length;
    const more = Math.max(0, now.length - was.length, now.filter(({ waits }) => waits).length - undecided);
    const fewer = seenUnasked?.filter((each) => each.tool === tool).length ?? was.length + more - now.length;
    return more + fewer > 0 ? [{ tool, more, fewer }] : [];
  });
}
