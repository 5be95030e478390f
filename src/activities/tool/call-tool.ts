import { nextDelay } from '../../agent/retry';
import type { RetryClass, Tool } from '../../agent/tool';
import { apart } from '../../files/with-files';
import {
  type FailureKind,
  filesField,
  MAX_BYTES,
  type ToolCall,
  type ToolOutcome,
  type ToolVerdict,
  type ToolWait,
} from '../../protocol';
import { jsonBytes } from '../../text';
import { type Attempt, attemptFailed } from '../attempt';
import { classify } from '../classify';
import { errorText, placeOf } from '../error-text';
import { type Finished, withStoredFiles } from './files';
import { findTool } from './find-tool';
import { MiddlewareError } from '../middleware';
import { clipResult, resultText, toJson } from './result';
import { NotStarted, runTool, type ToolRun } from './run-tool';
import type { Services } from '../services';

type Retry = { type: 'retry'; kind: RetryClass; message: string; delayMs: number };

const MAY_HAVE_ACTED = 'It may have taken effect all the same. Check with a tool that only reads, or say so.';

const unknown = (cause: string, stillRunning?: boolean): ToolVerdict => ({
  type: 'unknown',
  cause,
  ...(stillRunning && { stillRunning }),
});

const failed = (kind: FailureKind, message: string, hint?: string) => ({
  type: 'failed' as const,
  error: { kind, message, hint },
});

/** One attempt at a call. A failure is a result too: this throws only to have Temporal try again. */
export async function callTool(services: Services, call: ToolCall, attempt: Attempt): Promise<ToolOutcome> {
  const started = Date.now();
  const span = services.traces.tool(call);
  const verdict = await span.around(() => decide(services, call, attempt));
  const ms = Date.now() - started;
  const kind = verdict.type === 'failed' ? verdict.error.kind : verdict.type === 'retry' ? verdict.kind : undefined;
  span.end({ error: verdict.type === 'unknown' ? 'unknown_outcome' : kind });
  if (call.effect === 'read') attempt.cancelled.throwIfAborted();
  services.monitor.tool(call, { status: verdict.type, kind, ms }, attempt);

  if (verdict.type === 'retry') throw attemptFailed(verdict.kind, verdict.message, verdict.delayMs);
  if (verdict.type === 'done' && !call.undo)
    verdict.ref = services.transcripts.keep({ role: 'tool', content: verdict.content, ...filesField(verdict.files) });
  return { ...verdict, callId: call.callId, ms };
}

async function decide({ agents, writes }: Services, call: ToolCall, attempt: Attempt): Promise<ToolVerdict | Retry> {
  // The workflow allows a write one attempt, but an operator can raise that. Nobody has seen the first one end.
  if (call.effect === 'write' && attempt.number > 1)
    return unknown('Temporal made another attempt, which did not run. The first may have.', !call.undo);
  if (call.execution !== undefined && call.execution !== attempt.execution)
    return { type: 'reset', execution: attempt.execution };
  const found = await findTool(agents, call);
  if (typeof found === 'string') return failed('tool_changed', errorText(found));
  if (call.undo && !found.tool.definition.undo) return failed('tool_changed', 'The tool no longer has an undo.');
  const running = runTool(found, call, attempt);
  const isTracked = call.effect === 'write' && !call.undo;
  if (isTracked) writes.track(call, attempt, lateResult(found.tool, call, running));
  const run = await running;
  if (isTracked && !run.late) writes.forget(call, attempt);
  const verdict = judge(found.tool, call, run, attempt.number);
  return verdict.type === 'done' ? withStoredFiles(verdict, call, attempt, run.endsAt) : verdict;
}

/** Resolves when a write has ended, with its result if that came only after the timeout. */
async function lateResult(tool: Tool, call: ToolCall, running: Promise<ToolRun>): Promise<Finished | undefined> {
  const late = await (await running).late;
  const verdict = late && judge(tool, call, late, 1);
  return verdict?.type === 'done' && !verdict.bypassed ? verdict : undefined;
}

/** What the tool did comes first: middleware can hide neither a side effect nor a doubt. */
function judge(
  tool: Tool,
  call: ToolCall,
  { outer, inner, late, files }: ToolRun,
  attempt: number,
): ToolVerdict | Finished | Retry {
  const thrown = inner === 'unfinished' ? outer : inner;
  if (call.effect === 'write' && thrown && 'error' in thrown) {
    const { uncertain, refused, message } = classify(thrown.error);
    const isWorthAsking = !refused && tool.policy.reconcile && !call.undo;
    if (uncertain || isWorthAsking || inner === 'unfinished') return unknown(message, late && !call.undo);
  }
  const ran = typeof inner === 'object' && 'value' in inner ? inner : undefined;
  if ('value' in outer) {
    if (ran && tool.policy.agent) return { type: 'delegate', task: String(ran.value) };
    if (ran && tool.policy.waits) return { type: 'wait', ...(ran.value as ToolWait) };
    const shown = apart(outer.value);
    const unstored = call.undo ? undefined : (shown.files ?? (ran && files));
    return {
      ...done(tool, call, shown.result, ran?.value),
      unstored,
      bypassed: ran ? undefined : true,
      kept: ran?.kept,
    };
  }
  if (ran && call.effect !== 'read') {
    // The middleware may be there to redact, so the raw result stays out of the conversation.
    const withheld = `The action happened, but its result is withheld. ${errorText(outer.error)}`;
    return { ...done(tool, call, withheld, ran.value), kept: ran.kept };
  }

  const { error } = outer;
  if (error instanceof MiddlewareError) return failed('middleware_failed', errorText(error));
  if (error instanceof NotStarted) return failed('not_started', error.message);
  const { kind, message, hint, retryAfterMs, uncertain } = classify(error);
  if (call.effect !== 'write' && (kind === 'rate_limited' || kind === 'transient' || kind === 'timeout')) {
    const delayMs = nextDelay(tool.backoff[kind], attempt, retryAfterMs);
    if (delayMs !== undefined) return { type: 'retry', kind, message, delayMs };
  }
  const text = errorText(message, Math.min(call.maxBytes ?? Infinity, MAX_BYTES.error + 100));
  const caution = uncertain && call.effect === 'idempotent' && inner ? MAY_HAVE_ACTED : undefined;
  return { ...failed(kind, text, hint ?? caution), thrownAt: kind === 'failed' ? placeOf(error) : undefined };
}

export function done(
  tool: Tool,
  { maxBytes = MAX_BYTES.result }: ToolCall,
  shown: unknown,
  returned: unknown,
): Finished {
  const value = tool.policy.undo ? toJson(returned) : undefined;
  return {
    type: 'done',
    content: clipResult(resultText(shown), maxBytes),
    value: jsonBytes(value) <= MAX_BYTES.result ? value : undefined,
  };
}
