/**
 * What other runs, operators and providers did to the recorded run. A case has its keys, quotas and budgets to itself,
 * so without this an unchanged agent would seem to have changed.
 */
import type { Agent } from '../agent/agent';
import type { Failure, FailureKind, ReadyCall, RunErrorCode, StopReason } from '../protocol';
import { briefOf } from '../workflows/call';
import type { DefusedTool } from './defuse';
import type { RecordedApproval, RecordedCall, Recording } from './recording';
import { type Line, mayHaveActed, type Script } from './script';

const OUTSIDE_CODES: RunErrorCode[] = [
  ...(['cancelled', 'terminated', 'model_failed', 'tools_unavailable', 'file_unreadable'] as const),
  ...(['thread_unavailable', 'thread_moved_on', 'thread_labels'] as const),
];
const CODES_OF_REPLIES: RunErrorCode[] = ['model_refused', 'content_filtered', 'context_overflow', 'agent_code_failed'];
const FOUND_BEFORE_PREVIEW: FailureKind[] = ['unknown_tool', 'parse_error', 'not_run'];
const THREAD_LIMITS: StopReason[] = ['model_calls', 'tool_calls', 'tokens', 'cost'];

/** Whether the run was ended by something that a case does not have. With recorded replies, that includes the model. */
export function wasCutShort({ ending, thread }: Recording, { definition }: Agent, recordedReplies = false): boolean {
  const { code, reason } = ending ?? {};
  if (reason === 'duration') return true;
  if (reason === 'budget') return definition.budget !== undefined;
  if (reason) return thread !== undefined && definition.threadLimits !== undefined && THREAD_LIMITS.includes(reason);
  return code !== undefined && (OUTSIDE_CODES.includes(code) || (recordedReplies && CODES_OF_REPLIES.includes(code)));
}

/** Whether the call got its result from an action that the recording does not hold. */
export function wasAnsweredByOtherRun(script: Script, line: Line): boolean {
  const { tool, args, via, kind, result } = line.call;
  if (via !== 'key' && kind !== 'key_conflict') return false;
  const isSource = (earlier: RecordedCall) =>
    via === 'key' ? briefOf(earlier.args) === briefOf(args) : result?.includes(briefOf(earlier.args));
  return !script.before(line).some((earlier) => earlier.tool === tool && mayHaveActed(earlier) && isSource(earlier));
}

/** Whether something outside the run kept the call from its tool, and would today. */
export function wasKeptFromTool(script: Script, line: Line, today: ReadyCall, isCutShort: boolean): boolean {
  const { call, recording, step } = line;
  if (call.approvals?.some(({ why }) => why === 'paused')) return true;
  if (call.kind === 'not_started' || call.kind === 'tool_changed') return true;
  if (call.via === 'person') return !hasUnknownOutcome(script, line);
  if (call.kind === 'not_run') return isCutShort && recording.steps.slice(step + 1).every(({ purpose }) => purpose);
  return today.keyId !== undefined && wasAnsweredByOtherRun(script, line);
}

/** What a built-in tool's preview found in the files of that time, so that nobody was asked about the call. */
export function foreseenFailure(
  tool: DefusedTool,
  { effect, kind, result = '', hint }: RecordedCall,
): Failure | undefined {
  const wasForeseen = tool.foreseesFailures && effect === undefined && kind && !FOUND_BEFORE_PREVIEW.includes(kind);
  return wasForeseen ? { kind, message: result, hint } : undefined;
}

/** The reason for which a person was asked about the call, if it lay outside the run and would hold today. */
export function outsideReason(script: Script, line: Line, today: ReadyCall) {
  const holds = ({ why, quotaUsed = Infinity }: RecordedApproval): boolean => {
    switch (why) {
      case 'reset':
        return true;
      case 'repeat':
        return today.keyId !== undefined || line.recording.thread !== undefined;
      case 'unknown_outcome':
        return !hasUnknownOutcome(script, line);
      case 'quota':
        return today.quota !== undefined && 'max' in today.quota && quotaUsed + today.quota.amount > today.quota.max;
      case 'policy':
      case 'untrusted':
      case 'paused':
        return false;
    }
  };
  const why = line.call.approvals?.find(holds)?.why;
  return why === 'paused' ? undefined : why;
}

const hasUnknownOutcome = (script: Script, line: Line): boolean =>
  script.before(line).some(({ outcome, tool }) => outcome === 'unknown' && tool === line.call.tool);
