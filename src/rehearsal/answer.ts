/** Answers a read or a side effect from the recording. */
import type { Attempt } from '../activities/attempt';
import { errorText } from '../activities/error-text';
import type { Tool } from '../agent/tool';
import { factsField, type ToolCall, type ToolVerdict } from '../protocol';
import { briefOf, SKIPPED_FOR_NEW_MESSAGE } from '../workflows/call';
import type { Case } from './case';
import { earlierDecision } from './decisions';
import { storedFiles } from './files';
import { askMiddleware, hasMiddlewareOf } from './middleware';
import type { Move } from './move';
import { wasAnsweredByOtherRun } from './outside';
import { factsOfRecorded } from './outside-text';
import type { RecordedCall } from './recording';
import { wasAttempted } from './script';

/** The loop puts this before the cause of an unknown outcome. */
const UNKNOWN_OPENING = /^The outcome is unknown: the action may or may not have happened\. /;
/** No model reads it: the case has stopped. */
const NOT_KNOWN = '(The recording has no result for this call.)';
const NO_ANSWER: ToolVerdict = { type: 'failed', error: { kind: 'not_run', message: NOT_KNOWN } };

export const describe = ({ tool, args }: Pick<RecordedCall, 'tool' | 'args'>): string => `${tool} ${briefOf(args)}`;

export const wasSkippedForMessage = ({ result }: RecordedCall): boolean => result === SKIPPED_FOR_NEW_MESSAGE.content;

/** Gives `live` for a read that is to run. */
export async function answer(
  played: Case,
  move: Move,
  call: ToolCall,
  attempt: Attempt,
): Promise<ToolVerdict | 'live'> {
  const recorded = (source: RecordedCall) => verdictOf(source, move.tool, call, attempt);
  const twin = move.twin?.call;
  if (twin && move.isKeptFromTool) return recorded(twin);
  // It waited for a person when the message came. To run it now would count one action twice.
  if (twin && wasSkippedForMessage(twin) && played.script.wasMadeAgain(move.tool, move.twin!)) return recorded(twin);
  if (twin?.outcome === 'open') {
    played.stop('recording_ended', `The recording ends before the result of ${describe(call)}.`);
    return NO_ANSWER;
  }

  const isRead = call.effect === 'read';
  const exactTwin = played.options.recordedReplies ? move.twin : undefined;
  const read = isRead ? played.script.takeRead(move.place, move.tool, call.args, exactTwin) : undefined;
  if (isRead && !read) return unrecordedRead(played, call);

  const mayAct = !isRead && played.writes.byMiddleware.has(call.tool);
  if (mayAct && twin?.via === 'middleware' && (await hasMiddlewareOf(twin, played.agents, call))) {
    if (twin.outcome !== 'done')
      played.stop(
        'unrecorded_write',
        `Middleware refused ${describe(call)}, and is not asked, since it may act itself.`,
      );
    return recorded(twin);
  }
  try {
    const verdict = mayAct ? undefined : await askMiddleware(played.agents, call, attempt);
    // A cache would give today's answer to a read.
    if (verdict && !(isRead && verdict.type === 'done')) return verdict;
  } catch (error) {
    if (twin?.kind === 'middleware_failed') return recorded(twin);
    played.stop('error', errorText(error));
    return NO_ANSWER;
  }

  // Middleware refused it then, and passes it on today.
  if (read?.line.call.via === 'middleware' && read.line.call.outcome !== 'done') return unrecordedRead(played, call);
  if (read?.isStale)
    played.recordDoubt('stale_read', `The recorded answer to ${describe(call)} is from the other side of a write.`);
  if (read) return recorded(read.line.call);

  const match = played.script.takeWrite(move.place, move.tool, call.args, move.twin)?.call;
  // A turn that was dropped from a thread answers calls as a key does, and the recording does not say which it was.
  if (!match && move.twin?.recording.thread !== undefined && wasAnsweredByOtherRun(played.script, move.twin)) {
    played.stop('other_runs', `An earlier run had answered ${describe(call)}, and may or may not today.`);
    return NO_ANSWER;
  }
  noteEffect(played, move, match);
  if (match) return recorded(match);
  played.stop('unrecorded_write', `Nobody knows what ${describe(call)} would have given.`);
  // It counts as done, so that its key and its quota hold for the other calls of the reply.
  return { type: 'done', content: NOT_KNOWN };
}

function unrecordedRead(played: Case, call: ToolCall): ToolVerdict | 'live' {
  if (played.options.liveReads && !played.stopped) return 'live';
  played.stop('unrecorded_read', `The recording has no answer to ${describe(call)}.`);
  return NO_ANSWER;
}

export function noteEffect(played: Case, move: Move, matches?: RecordedCall): void {
  if (!matches && played.doubt) return played.stop(played.doubt.because, played.doubt.message);
  const { tool, args, amount } = move.entry;
  const { why: needsApproval, waits } = move.approval ?? {};
  const earlier = earlierDecision(played, move);
  played.effects.push({
    agent: move.agent,
    tool,
    args,
    amount,
    matches,
    needsApproval,
    waits,
    earlierDecision: earlier,
  });
  const { call, entry } = move;
  const approvals = played.approvals.filter((each) => entry.approvals?.includes(each));
  if (call?.shared) played.acts.push({ effect: played.effects.at(-1)!, call, entry, approvals });
}

async function verdictOf(
  call: RecordedCall,
  tool: Tool,
  { args, maxBytes }: ToolCall,
  { blobs }: Attempt,
): Promise<ToolVerdict> {
  const { outcome, result = '', kind = 'failed', hint } = call;
  if (outcome === 'unknown') return { type: 'unknown', cause: result.replace(UNKNOWN_OPENING, '') };
  if (outcome !== 'done') return { type: 'failed', error: { kind, message: result, hint } };
  const bypassed = !wasAttempted(call);
  // A result that a key or a person gave has no trusted fields. The loop marks it as outside text.
  const facts = bypassed && call.via !== 'middleware' ? undefined : factsOfRecorded(tool, args, call, maxBytes);
  return { type: 'done', content: result, bypassed, ...factsField(facts), ...(await storedFiles(call.files, blobs!)) };
}
