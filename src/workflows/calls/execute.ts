/** Runs one call, and turns whatever became of it into a result and an entry of the ledger. */
import { type Effect, type EffectRecord, type ToolCall, type ToolDone, type ToolVerdict } from '../../protocol';
import { type Call, digestOf, failed, fingerprintOf, type Result } from './call';
import { delegate } from './delegate';
import type { Attempted } from '../host/host';
import { withRecord } from '../policy/effects';
import { addCounts } from '../policy/limits';
import { HEARTBEAT_MS, reconcileSchedule, toolSchedule } from '../policy/schedule';
import { asText, clip, codeSpan, jsonBytes } from '../../text';
import type { Run } from '../run/run';

const MAX_DOUBT_ARGS_BYTES = 16_000;
const MAX_UNANSWERED = 100;

export const briefOf = (args: unknown): string => clip(asText(args), 120);

/** What it means for a tool that its activity gave no result. */
export function verdictOf(attempted: Attempted<ToolVerdict>, effect: Effect): ToolVerdict {
  if (attempted.type === 'ok') return attempted.value;
  const { message } = attempted;
  if (attempted.type === 'cancelled') return { type: 'failed', error: { kind: 'not_run', message } };
  if (effect !== 'write')
    return { type: 'failed', error: { kind: attempted.type === 'lost' ? 'timeout' : 'transient', message } };
  // A worker begins a write only after Temporal has stored a heartbeat of it. So without one, it never began.
  if (attempted.type === 'lost' && !attempted.begun) return { type: 'failed', error: { kind: 'not_started', message } };
  return { type: 'unknown', cause: message };
}

/** Undefined when the call did not run because the run was reset. It then needs a fresh decision. */
export async function execute(run: Run, call: Call, maxBytes: number): Promise<Result | undefined> {
  const { host, state } = run;
  const { id, tool, args, policy } = call;
  const request: ToolCall = {
    ...run.caller,
    callId: id,
    tool,
    args,
    effect: policy.effect,
    action: actionOf(run, call),
    execution: policy.effect === 'read' ? undefined : run.execution,
    approved: call.cleared.length > 0 || undefined,
    basis: call.cleared.length > 0 && !call.edited ? call.basis : undefined,
    maxBytes,
  };
  const summary = codeSpan(`${tool} ${briefOf(args)}`);
  count(run, tool, 1);
  const attempted = await host.call('holdfast.tool', request, { ...toolSchedule(policy, run.left.duration), summary });
  const verdict = verdictOf(attempted, policy.effect);
  const recorded = attempted.type === 'ok';
  if (policy.effect === 'idempotent') trackAnswer(run, call, request, verdict);

  switch (verdict.type) {
    case 'done':
      return { ...finished(run, call, request, verdict), recorded };
    case 'failed':
      return { ...failed(verdict.error), recorded };
    case 'delegate': {
      const result = await delegate(run, call, verdict.task);
      return typeof result === 'string' ? doubtful(run, call, request, result) : result;
    }
    case 'reset':
      count(run, tool, -1);
      run.execution = verdict.execution;
      state.wasReset = true;
      return undefined;
    case 'unknown': {
      if (!policy.reconcile) return doubtful(run, call, request, verdict.cause);
      // A worker that fell silent may still be at work, so "it has not happened" means nothing before the timeout.
      if (attempted.type === 'lost' && attempted.silent)
        await host.wait(() => false, policy.timeoutMs - HEARTBEAT_MS.write, 'the timeout of a lost write');
      const asked = await host.call('holdfast.reconcile', request, { ...reconcileSchedule(policy), summary });
      if (asked.type !== 'ok')
        return doubtful(run, call, request, `${verdict.cause} Checking failed too: ${asked.message}`);
      if (asked.value.type === 'done') return { ...finished(run, call, request, asked.value), via: 'reconcile' };
      const message = `${verdict.cause} A check showed that the action did not happen.`;
      return { ...failed({ kind: 'failed', message, hint: 'It is safe to call the tool again.' }), via: 'reconcile' };
    }
  }
}

function actionOf({ host, state }: Run, call: Call): string {
  if (call.key !== undefined) return `${state.origin} key ${call.key}`;
  const earlier = state.unanswered.find((each) => each.call === fingerprintOf(call));
  return earlier?.action ?? `${host.origin} ${call.id} ${digestOf(call.args)}`;
}

function trackAnswer({ state }: Run, call: Call, { action }: ToolCall, verdict: ToolVerdict): void {
  const others = state.unanswered.filter((each) => each.action !== action);
  if (verdict.type === 'done') state.unanswered = others;
  if (verdict.type === 'failed' && ['timeout', 'transient'].includes(verdict.error.kind))
    state.unanswered = [...others, { call: fingerprintOf(call), action }].slice(-MAX_UNANSWERED);
}

function count({ state }: Run, tool: string, calls: number): void {
  state.usage = { ...state.usage, toolCalls: state.usage.toolCalls + calls };
  state.perTool = addCounts(state.limits, state.perTool, { [tool]: calls });
}

function entryFor({ host }: Run, { id, tool, args, key, policy }: Call, { agent, action }: ToolCall): EffectRecord {
  return {
    runId: host.runId,
    callId: id,
    tool,
    brief: briefOf(args),
    ...(key !== undefined && { key, digest: digestOf(args) }),
    ...(policy.agent && { anyTool: true }),
    ...(policy.undo && { args, undo: { agent, policy, action } }),
  };
}

function finished(run: Run, call: Call, request: ToolCall, { content, ref, value, bypassed }: ToolDone): Result {
  const changedWorld = call.policy.effect !== 'read' && !bypassed;
  if (changedWorld) {
    const entry = entryFor(run, call, request);
    const result = call.key === undefined ? undefined : content;
    run.state.ledger = withRecord(run.state.ledger, { ...entry, result, undo: entry.undo && { ...entry.undo, value } });
  }
  return { status: 'done', content, ref, changedWorld };
}

function doubtful(run: Run, call: Call, request: ToolCall, cause: string): Result {
  const args = jsonBytes(call.args) <= MAX_DOUBT_ARGS_BYTES ? call.args : undefined;
  run.state.ledger = withRecord(run.state.ledger, { args, ...entryFor(run, call, request), doubt: clip(cause, 500) });
  const content = `The outcome is unknown: the action may or may not have happened. ${cause}`;
  return { status: 'unknown', kind: 'unknown_outcome', content, changedWorld: true };
}
