import { nextDelay } from '../../agent/retry';
import type { RetryClass, Tool } from '../../agent/tool';
import {
  type Activities,
  type FailureKind,
  MAX_BYTES,
  type ToolCall,
  type ToolDone,
  type ToolOutcome,
  type ToolVerdict,
} from '../../protocol';
import { jsonBytes } from '../../text';
import { type Attempt, attemptFailed } from '../attempt';
import { classify, errorText, placeOf } from '../classify';
import { within } from '../deadline';
import { contextFor, findTool } from './find-tool';
import { MiddlewareError } from '../middleware';
import { clipResult, resultText, toJson } from './result';
import { NotStarted, runTool, type ToolRun } from './run-tool';
import type { Services } from '../services';

type Retry = { type: 'retry'; kind: RetryClass; message: string; delayMs: number };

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
    verdict.ref = services.transcripts.keep({ role: 'tool', content: verdict.content });
  return { ...verdict, callId: call.callId, ms };
}

async function decide({ agents }: Services, call: ToolCall, attempt: Attempt): Promise<ToolVerdict | Retry> {
  if (call.execution !== undefined && call.execution !== attempt.execution)
    return { type: 'reset', execution: attempt.execution };
  const found = await findTool(agents, call);
  if (typeof found === 'string') return failed('tool_changed', errorText(found));
  if (call.undo && !found.tool.definition.undo) return failed('tool_changed', 'The tool no longer has an undo.');
  return judge(found.tool, call, await runTool(found, call, attempt), attempt.number);
}

/** What the tool did comes first: middleware can hide neither a side effect nor a doubt. */
function judge(tool: Tool, call: ToolCall, { outer, inner }: ToolRun, attempt: number): ToolVerdict | Retry {
  const thrown = inner === 'unfinished' ? outer : inner;
  if (call.effect === 'write' && thrown && 'error' in thrown) {
    const { uncertain, message } = classify(thrown.error);
    if (uncertain || inner === 'unfinished') return { type: 'unknown', cause: message };
  }
  const ran = typeof inner === 'object' && 'value' in inner ? inner : undefined;
  if ('value' in outer) {
    if (ran && tool.policy.agent) return { type: 'delegate', task: String(ran.value) };
    return { ...done(tool, call, outer.value, ran?.value), bypassed: ran ? undefined : true };
  }
  if (ran && call.effect !== 'read') {
    // The middleware may be there to redact, so the raw result stays out of the conversation.
    return done(tool, call, `The action happened, but its result is withheld. ${errorText(outer.error)}`, ran.value);
  }

  const { error } = outer;
  if (error instanceof MiddlewareError) return failed('middleware_failed', errorText(error));
  if (error instanceof NotStarted) return failed('not_started', error.message);
  const { kind, message, hint, retryAfterMs } = classify(error);
  if (call.effect !== 'write' && (kind === 'rate_limited' || kind === 'transient' || kind === 'timeout')) {
    const delayMs = nextDelay(tool.backoff[kind], attempt, retryAfterMs);
    if (delayMs !== undefined) return { type: 'retry', kind, message, delayMs };
  }
  const text = errorText(message, Math.min(call.maxBytes ?? Infinity, MAX_BYTES.error + 100));
  return { ...failed(kind, text, hint), thrownAt: kind === 'failed' ? placeOf(error) : undefined };
}

function done(tool: Tool, { maxBytes = MAX_BYTES.result }: ToolCall, shown: unknown, returned: unknown): ToolDone {
  const value = tool.policy.undo ? toJson(returned) : undefined;
  return {
    type: 'done',
    content: clipResult(resultText(shown), maxBytes),
    value: jsonBytes(value) <= MAX_BYTES.result ? value : undefined,
  };
}

/** Asks a tool whether its write happened. Any failure is retried, and after that the outcome stays unknown. */
export async function reconcile(
  { agents }: Services,
  call: ToolCall,
  attempt: Attempt,
): ReturnType<Activities['holdfast.reconcile']> {
  const found = await findTool(agents, call);
  if (typeof found === 'string') throw attemptFailed('tool_changed', errorText(found));
  const { tool, input } = found;
  const { reconcile } = tool.definition;
  if (!reconcile) throw attemptFailed('tool_changed', 'The tool no longer has `reconcile`.');

  const answer = await within(tool.policy.timeoutMs, { abandonOn: attempt.unwanted }, async ({ signal }) =>
    reconcile(input, contextFor(call, attempt, signal)),
  ).catch((error: unknown) => {
    const { kind, message, retryAfterMs } = classify(error);
    throw attemptFailed(
      kind,
      message,
      nextDelay({ ...tool.backoff.transient, attempts: Infinity }, attempt.number, retryAfterMs),
    );
  });
  if (answer?.happened === true) return done(tool, call, answer.result, answer.result);
  if (answer?.happened === false) return { type: 'not_happened' };
  throw attemptFailed('failed', '`reconcile` returned neither { happened: true, result } nor { happened: false }.');
}
