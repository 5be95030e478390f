import { foundIn } from '../../agent/find-tools';
import { nextDelay } from '../../agent/retry';
import type { RetryClass, Tool } from '../../agent/tool';
import { apart } from '../../files/with-files';
import {
  type AttemptsSoFar,
  factsField,
  type FailureKind,
  filesField,
  type HeldAnswer,
  MAX_BYTES,
  type ToolCall,
  type ToolOutcome,
  type ToolVerdict,
  type ToolWait,
} from '../../protocol';
import { clip, jsonBytes } from '../../text';
import { type Attempt, attemptFailed } from '../attempt';
import { classify, evidenceOf } from '../classify';
import { errorText, placeOf } from '../error-text';
import { type Finished, withStoredFiles } from './files';
import { findTool, whyUnlisted } from './find-tool';
import { MiddlewareError } from '../middleware';
import { PauseGate } from './pause-gate';
import { clipResult, resultText, toJson } from './result';
import { NotStarted, runTool, type ToolRun } from './run-tool';
import { SentRequests } from './sent-requests';
import type { Services } from '../services';
import { factsOfResult } from './untrusted';

type Retry = { type: 'retry'; kind: RetryClass; message: string; delayMs: number; soFar?: AttemptsSoFar };
type Unknown = Extract<ToolVerdict, { type: 'unknown' }>;

const MAY_HAVE_ACTED = 'It may have taken effect all the same. Check with a tool that only reads, or say so.';
const EARLIER_REQUEST = 'An earlier request of the call may have taken effect.';
const OTHER_TRAFFIC = 'The call may have changed something before that, such as a database.';
const EARLIER_ATTEMPT = 'An earlier attempt got no answer, and may have taken effect.';

const unknown = (cause: string, stillRunning?: boolean): Unknown => ({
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
  if (verdict.type !== 'held') services.monitor.tool(call, { status: verdict.type, kind, ms }, attempt);
  if (verdict.type === 'unknown' && verdict.advice) services.monitor.advise(call, verdict.advice, attempt);

  if (verdict.type === 'retry')
    throw attemptFailed(verdict.kind, verdict.message, verdict.delayMs, call.tool, { soFar: verdict.soFar });
  if (verdict.type === 'done' && !call.undo) {
    const { content, files, facts } = verdict;
    verdict.ref = services.transcripts.keep({ role: 'tool', content, ...filesField(files), ...factsField(facts) });
  }
  return { ...verdict, callId: call.callId, ms };
}

async function decide(
  { agents, pauses, writes }: Services,
  call: ToolCall,
  attempt: Attempt,
): Promise<ToolVerdict | Retry> {
  // The workflow allows a write one attempt, but an operator can raise that. Nobody has seen the first one end.
  if (call.effect === 'write' && attempt.number > 1)
    return unknown('Temporal made another attempt, which did not run. The first may have.', !call.undo);
  if (call.execution !== undefined && call.execution !== attempt.execution)
    return { type: 'reset', execution: attempt.execution };
  const found = await findTool(agents, call);
  if (typeof found === 'string' || (call.undo && !found.tool.definition.undo)) {
    const message = typeof found === 'string' ? errorText(found) : 'The tool no longer has an undo.';
    const isInDoubt = call.effect === 'idempotent' && attempt.earlier !== 'refused';
    if (isInDoubt) return unknown(`${message} ${EARLIER_ATTEMPT}`);
    return failed(whyUnlisted(agents.find(call.agent), call.tool) ? 'not_started' : 'tool_changed', message);
  }
  // Middleware does not see a call that is paused already. `runTool` checks again, just before the tool begins.
  const gate = new PauseGate(pauses, call, attempt.scheduledAt);
  if (!(await gate.isOpen())) return judgeHeld(found.tool, gate.held!, attempt);
  const requests = new SentRequests();
  const running = requests.watch(() => runTool(found, call, attempt, gate));
  const isTracked = call.effect === 'write' && !call.undo;
  if (isTracked) writes.track(call, attempt, lateResult(found.tool, call, running));
  const run = await running;
  if (isTracked && !run.late) writes.forget(call, attempt);
  if (gate.held && !run.inner) return judgeHeld(found.tool, gate.held, attempt);
  const doubt = call.effect === 'read' ? undefined : doubtOf(call, run, requests);
  const verdict =
    call.effect === 'idempotent'
      ? judgeIdempotent(found.tool, call, run, attempt, doubt)
      : (doubt ?? judge(found.tool, call, run, attempt.number));
  if (run.middleware !== undefined && (verdict.type === 'done' || verdict.type === 'failed'))
    verdict.middleware = run.middleware;
  return verdict.type === 'done' ? withStoredFiles(verdict, call, attempt, run.endsAt) : verdict;
}

/** A call that may have acted cannot wait as one that has not: a cancel or a rejection would report it as not run. */
function judgeHeld(tool: Tool, answer: HeldAnswer, { number, earlier }: Attempt): ToolVerdict | Retry {
  if (earlier === 'refused') return { type: 'held', answer };
  const message = `The call ${answer.type === 'cannot_tell' ? 'may be' : 'was'} paused, so it was not tried again.`;
  const delayMs = answer.type === 'cannot_tell' ? nextDelay(tool.backoff.transient, number) : undefined;
  if (delayMs !== undefined) return { type: 'retry', kind: 'transient', message, delayMs, soFar: earlier };
  return unknown(`${message} ${EARLIER_ATTEMPT}`, earlier === 'unseen' && tool.policy.reconcile);
}

/** Resolves when a write has ended, with its result if that came only after the timeout. */
async function lateResult(tool: Tool, call: ToolCall, running: Promise<ToolRun>): Promise<Finished | undefined> {
  const late = await (await running).late;
  const hasReturned = typeof late?.inner === 'object' && 'value' in late.inner;
  const verdict = hasReturned ? judge(tool, call, late, 1) : undefined;
  return verdict?.type === 'done' && !verdict.bypassed ? verdict : undefined;
}

/** What the tool threw, or else what ended the call while the tool was still at work. */
function thrownBy({ inner, outer }: ToolRun): { error: unknown } | undefined {
  const ending = inner === 'unfinished' ? outer : inner;
  return ending && 'error' in ending ? ending : undefined;
}

/** A side effect that began has failed only if that is proven. Middleware cannot hide that it is not. */
function doubtOf(call: ToolCall, run: ToolRun, requests: SentRequests): Unknown | undefined {
  const thrown = thrownBy(run);
  if (!thrown) return undefined;
  const message = errorText(thrown.error);
  if (run.inner === 'unfinished') return unknown(message, run.late && !call.undo);
  switch (evidenceOf(thrown.error, requests)) {
    case 'refused':
      return undefined;
    case 'no_answer':
      return unknown(message);
    case 'not_the_only_request':
      return unknown(`${message} ${EARLIER_REQUEST}`);
    case 'other_traffic':
      return { ...unknown(`${message} ${OTHER_TRAFFIC}`), advice: 'If it changes nothing first, throw a ToolError.' };
    case 'none': {
      const place = placeOf(thrown.error);
      const advice = `The error${place ? ` from ${place}` : ''} does not prove that nothing happened. For a refusal, throw a ToolError.`;
      // A workflow adds the advice to the outcome of a call, and files that of an undo as it is.
      return { ...unknown(call.undo ? `${clip(message, 300)} ${advice}` : message), advice, thrownAt: place };
    }
  }
}

/** An idempotent call has failed only if every one of its attempts has. */
function judgeIdempotent(
  tool: Tool,
  call: ToolCall,
  run: ToolRun,
  { number, earlier }: Attempt,
  doubt: Unknown | undefined,
): ToolVerdict | Finished | Retry {
  const mayBeRunning = run.inner === 'unfinished' || earlier === 'unseen';
  const soFar = mayBeRunning ? 'unseen' : doubt ? 'ended' : earlier;
  const verdict = doubt ? (retryOf(tool, thrownBy(run)!.error, number) ?? doubt) : judge(tool, call, run, number);
  if (verdict.type === 'retry') return { ...verdict, soFar };
  const hasReturned = typeof run.inner === 'object' && 'value' in run.inner;
  if (hasReturned || soFar === 'refused') return verdict;
  const failure = doubt && !call.unansweredIsUnknown && unansweredBeforeRevision3(run);
  if (failure) return failure;
  const cause = verdict.type === 'failed' ? `${verdict.error.message} ${EARLIER_ATTEMPT}` : EARLIER_ATTEMPT;
  // Nobody waits for the late result of an attempt, so only `reconcile` has a use for this.
  const stillRunning = mayBeRunning && tool.policy.reconcile && !call.undo;
  return { ...doubt, ...unknown(doubt?.cause ?? cause, stillRunning) };
}

/** For a call that is in no doubt. What the tool did comes first: middleware cannot hide a side effect. */
function judge(
  tool: Tool,
  call: ToolCall,
  { outer, inner, files }: ToolRun,
  attempt: number,
): ToolVerdict | Finished | Retry {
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
  const { kind, message, hint } = classify(error);
  const retry = call.effect === 'write' ? undefined : retryOf(tool, error, attempt);
  if (retry) return retry;
  // Unlike a failure, this leaves the undo to be tried again.
  if (call.undo && !inner && kind === 'timeout') return failed('not_started', `${message} It had not begun.`);
  const text = errorText(message, Math.min(call.maxBytes ?? Infinity, MAX_BYTES.error + 100));
  return { ...failed(kind, text, hint), thrownAt: kind === 'failed' ? placeOf(error) : undefined };
}

function retryOf(tool: Tool, error: unknown, attempt: number): Retry | undefined {
  const { kind, message, retryAfterMs } = classify(error);
  if (kind !== 'rate_limited' && kind !== 'transient' && kind !== 'timeout') return undefined;
  const delayMs = nextDelay(tool.backoff[kind], attempt, retryAfterMs);
  return delayMs === undefined ? undefined : { type: 'retry', kind, message, delayMs };
}

export function done(
  tool: Tool,
  { args, maxBytes = MAX_BYTES.result }: ToolCall,
  shown: unknown,
  returned: unknown,
): Finished {
  const value = tool.policy.undo ? toJson(returned) : undefined;
  const found = tool.policy.findsTools ? (foundIn(shown) ?? foundIn(returned)) : undefined;
  return {
    type: 'done',
    content: clipResult(resultText(shown), maxBytes),
    ...factsField({ found, ...factsOfResult(tool, args, shown, maxBytes) }),
    ...(tool.policy.untrusted && typeof shown === 'string' && { isText: true }),
    value: jsonBytes(value) <= MAX_BYTES.result ? value : undefined,
  };
}

/** Only for open runs of 0.1.0 and 0.2.0. They expect an unanswered idempotent call to fail with one of these kinds. */
function unansweredBeforeRevision3(run: ToolRun): ToolVerdict | undefined {
  const { kind, message } = classify(thrownBy(run)!.error);
  return kind === 'timeout' || kind === 'transient' ? failed(kind, message, MAY_HAVE_ACTED) : undefined;
}
