/** Runs one call, and turns whatever became of it into a result and an entry of the ledger. */
import {
  type Facts,
  noteTool,
  outcomeIdOf,
  type ToolCall,
  type ToolDone,
  type ToolPolicy,
  type ToolVerdict,
} from '../../protocol';
import { clip, codeSpan } from '../../text';
import type { AttemptedWrite } from '../effects/late-results';
import { fileOutcome } from '../effects/outcomes';
import { learnOfReset, type Resetting } from '../effects/reset';
import { type Reporting, reportOfCall } from '../effects/shared-effect';
import { HEARTBEAT_MS, reconcileSchedule, toolSchedule } from '../policy/schedule';
import { gotNoAnswer, verdictOf, verdictOfIdempotent } from '../policy/verdict';
import type { Owners } from '../run/run';
import { allowedToolsOf } from '../run/setting';
import { awaitTool } from '../waits/tool-waits';
import type { Waiting } from '../waits/wait';
import { briefOf, type Call, failed, type Result } from '../call';
import { delegate, type Delegating } from './children';

export type Executing = Delegating & Reporting & Resetting & Waiting & Owners<'acted' | 'caller' | 'calls'>;

type WhyUnknown = { cause: string; advice?: string; facts?: Facts };

const summaryOf = ({ tool, args }: Call) => codeSpan(`${tool} ${briefOf(args)}`);

/** A worker that fell silent may still be at work, so "it has not happened" means nothing before the timeout. */
const untilReconcile = (attempted: AttemptedWrite, { timeoutMs }: ToolPolicy): number =>
  attempted.type === 'lost' && attempted.silent ? timeoutMs - HEARTBEAT_MS.write : 0;

/** Gives no result if the worker has not begun the call, because of a pause or a reset. */
export async function execute(run: Executing, call: Call, maxBytes: number): Promise<Result | undefined> {
  const { host, budget, ledger } = run;
  const { tool, policy } = call;
  const ofKey = call.seen?.key?.type === 'free' ? call.seen.key.action : undefined;
  const timesUndone = ofKey === undefined && ledger.timesUndone(call);
  const action = ofKey ?? ledger.actionOf(call, timesUndone && host.has('new-key-after-undo') ? timesUndone : 0);
  const request = requestFor(run, call, action, maxBytes);
  budget.spendOnTool(tool);
  if (policy.effect !== 'read') noteTool(run.acted.sideEffects, tool);
  if (policy.effect !== 'read') ledger.recordBegun(call, reportOfCall(run, call, request.action), request);
  const schedule = () => ({ ...toolSchedule(policy, budget.left.duration), summary: summaryOf(call) });
  let attempted: AttemptedWrite = await host.call('holdfast.tool', request, schedule());
  if (attempted.type === 'ok' && attempted.value.type === 'busy') {
    const { taskQueue } = attempted.value;
    attempted = await host.call('holdfast.tool', request, { ...schedule(), taskQueue, local: false });
  }
  const recorded = attempted.type === 'ok';
  if (policy.effect === 'write' && !recorded) {
    const waitMs = policy.reconcile ? untilReconcile(attempted, policy) : undefined;
    attempted = await run.lateResults.orLate(outcomeIdOf(ledger.execution, call.id), attempted, waitMs);
  }
  const isIdempotent = policy.effect === 'idempotent';
  const verdict = request.unansweredIsUnknown ? verdictOfIdempotent(attempted) : verdictOf(attempted, policy.effect);
  if (isIdempotent) trackAnswer(run, call, request, verdict);

  switch (verdict.type) {
    case 'done':
      return { ...done(run, call, request, verdict), recorded };
    case 'failed':
      return { ...failed(verdict.error), recorded };
    case 'delegate': {
      ledger.recordBegun(call, reportOfCall(run, call, request.action), request);
      const result = await delegate(run, call, verdict.task, maxBytes);
      return 'type' in result ? unknown(run, call, request, result) : result;
    }
    case 'wait':
      return awaitTool(run, call, verdict, maxBytes);
    case 'held':
      budget.refundTool(tool);
      ledger.recordNothingInFlight();
      run.calls.recordPauseAnswer(call.id, verdict.answer, host.now());
      return undefined;
    case 'reset':
      budget.refundTool(tool);
      ledger.recordNothingInFlight();
      await learnOfReset(run, verdict.execution);
      return undefined;
    case 'unknown':
      if (verdict.stillRunning && host.has('late-result'))
        return reconcile(run, call, { ...request, stillRunning: true }, verdict);
      if (!policy.reconcile) return unknown(run, call, request, verdict);
      // No worker has said that all of the attempts have ended.
      if (isIdempotent && attempted.type !== 'ok')
        return reconcile(run, call, { ...request, stillRunning: true }, verdict);
      if (!run.switches.takesLateResults)
        await host.wait(() => false, untilReconcile(attempted, policy), 'the timeout of a lost write');
      return reconcile(run, call, request, verdict);
  }
}

function requestFor(run: Executing, call: Call, action: string, maxBytes: number): ToolCall {
  const { caller, callers, ledger, switches } = run;
  const { id, tool, args, policy } = call;
  const approved = call.cleared.length > 0 || call.confirmedBy !== undefined;
  return {
    ...caller,
    callers: callers.length > 0 ? callers : undefined,
    callId: id,
    tool,
    args,
    effect: policy.effect,
    action,
    execution: policy.effect === 'read' ? undefined : ledger.execution,
    unansweredIsUnknown: (policy.effect === 'idempotent' && switches.unansweredIsUnknown) || undefined,
    labels: policy.effect === 'read' ? undefined : run.input.labels,
    callersTools: policy.effect === 'read' ? undefined : run.callersTools,
    heldAt: call.heldAt,
    checked: call.checked,
    approved: approved || undefined,
    approvedBy: approved ? [...(call.confirmedBy ?? []), ...(call.approvedBy ?? [])] : undefined,
    basis: approved && !call.edited ? call.basis : undefined,
    maxBytes,
    thread: run.policy.thread?.name,
    allowed: policy.findsTools ? allowedToolsOf(run) : undefined,
  };
}

/** The model may ask again for a call that got no answer, and that repeat has to get the same idempotency key. */
function trackAnswer({ ledger }: Owners<'ledger'>, call: Call, request: ToolCall, verdict: ToolVerdict): void {
  if (verdict.type === 'done') ledger.recordAnswered(request);
  if (verdict.type === 'unknown' || (verdict.type === 'failed' && gotNoAnswer(verdict.error.kind)))
    ledger.recordUnanswered(call, request);
}

/** Finds out whether a call happened: from its late result, or from the tool's `reconcile`. */
async function reconcile(
  run: Executing,
  call: Call,
  request: ToolCall,
  { cause, advice }: WhyUnknown,
): Promise<Result> {
  const stillUnknown = (why: string) => unknown(run, call, request, { cause: `${cause} ${why}`, advice });
  const { words } = run.rules;
  const schedule = { ...reconcileSchedule(call.policy), summary: summaryOf(call) };
  const asked = await run.host.call('holdfast.reconcile', request, schedule);
  // The worker's own result may have come meanwhile, and counts for more than a check that found nothing.
  const late = run.lateResults.find(outcomeIdOf(run.ledger.execution, call.id))?.verdict;
  if (late?.type === 'done') return done(run, call, request, late);
  if (asked.type !== 'ok') return stillUnknown(`${words.checkFailed} ${asked.message}`);
  if (asked.value.type === 'done') {
    run.ledger.recordAnswered(request);
    return { ...done(run, call, request, asked.value), via: 'reconcile' };
  }
  if (asked.value.type === 'unknown') return stillUnknown(asked.value.cause);
  const message = `${cause} A check showed that the action did not happen.`;
  return { ...failed({ kind: 'failed', message, hint: words.safeToRepeat }), via: 'reconcile' };
}

function done({ ledger }: Owners<'ledger'>, call: Call, request: ToolCall, verdict: ToolDone): Result {
  const changedWorld = call.policy.effect !== 'read' && !verdict.bypassed;
  if (changedWorld) ledger.recordDone(call, request, verdict);
  const { content, files, facts, ref } = verdict;
  return { status: 'done', content, files, facts, ref, changedWorld };
}

function unknown(
  run: Executing,
  call: Call,
  request: ToolCall,
  { cause, advice, facts }: WhyUnknown,
): Result | Promise<Result> {
  run.ledger.recordUnknown(call, request, cause);
  const content = `The outcome is unknown: the action may or may not have happened. ${cause}`;
  const result: Result = { status: 'unknown', kind: 'unknown_outcome', content, cause, facts, changedWorld: true };
  if (!run.host.has('file-outcome')) return result;
  // People read the filed outcome, and the model does not.
  const filedCause = advice ? `${clip(cause, 400)} ${advice}` : cause;
  return fileOutcome(run, reportOfCall(run, call, request.action, filedCause)).then(() => result);
}
