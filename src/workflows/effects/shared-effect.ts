/** What a side effect is called outside its run: at its key, at its quota and among the unknown outcomes. */
import {
  type Hold,
  type KeyNews,
  outcomeIdOf,
  type OutcomeReport,
  type SharedNames,
  SIGNALS,
  threadKeyId,
  undoOutcomeIdOf,
} from '../../protocol';
import { clip, jsonBytes } from '../../text';
import { briefOf, type Call, digestOf } from '../call';
import type { Owners } from '../run/run';
import { type SideEffect, undoUnknown } from './side-effect';

export type Reporting = Owners<'callers' | 'input' | 'lateResults' | 'ledger'>;

const HOLDER_LOST = 'Its run was terminated or reset while the call was under way.';
const UNDOER_LOST = undoUnknown('The run was terminated or reset meanwhile.');

export function namesOf(
  { ledger, policy: { thread }, switches }: Owners<'ledger'>,
  { id, keyId, policy, quota }: Call,
): SharedNames {
  const scope = policy.sharedKey?.scope ?? (switches.remembersKeys ? 'global' : 'run');
  return {
    token: outcomeIdOf(ledger.execution, id),
    key: keyId && { global: keyId, thread: thread && threadKeyId(keyId, thread.hash), run: undefined }[scope],
    quota: quota && 'id' in quota ? quota.id : undefined,
  };
}

/** What is filed if the outcome of this call is unknown. */
export function reportOfCall(run: Reporting, call: Call, action: string, cause = HOLDER_LOST): OutcomeReport {
  const { id: callId, tool, args, key, policy, shared } = call;
  const effect = { runId: run.host.runId, callId, tool, brief: briefOf(args), args, key, shared };
  const report = reportOf(run, namesOf(run, call).token, effect, cause);
  const reconcile = policy.reconcile && report.outcome.args === args ? { policy, action } : undefined;
  return { ...report, reconcile, breaker: policy.breaker };
}

export function reportOfUndo(run: Reporting, effect: SideEffect, cause = UNDOER_LOST): OutcomeReport {
  const id = undoOutcomeIdOf(run.ledger.execution, effect);
  const report = reportOf(run, id, effect, cause);
  return { ...report, outcome: { ...report.outcome, undo: true } };
}

function reportOf(run: Reporting, id: string, effect: Omit<SideEffect, 'outcome'>, cause: string): OutcomeReport {
  const { host, input, policy, callers, rules } = run;
  const { runId, callId, tool, brief, key, shared } = effect;
  const args = effect.args && jsonBytes(effect.args) <= rules.maxBytes.argsOfUnknownOutcome ? effect.args : brief;
  const { agent, context, labels } = input;
  const thread = policy.thread?.name ?? input.thread;
  const since = new Date(host.now()).toISOString();
  return {
    outcome: { id, runId, callId, tool, args, key, cause: clip(cause, 600), agent, thread, labels, since },
    taskQueue: host.taskQueue,
    agents: [...callers, agent],
    context,
    shared,
  };
}

/** The key knows the action, and puts it into the report if it comes to that. */
export const holdOf = (run: Reporting, call: Call, shared: SharedNames): Hold => ({
  runId: run.host.runId,
  execution: run.ledger.execution,
  token: shared.token,
  digest: digestOf(call.args),
  brief: briefOf(call.args),
  untrusted: call.facts?.untrusted,
  report: reportOfCall(run, { ...call, shared }, ''),
});

export const holdOfUndo = (run: Reporting, effect: SideEffect, { token }: SharedNames): Hold => ({
  runId: run.host.runId,
  execution: run.ledger.execution,
  token,
  digest: effect.digest,
  brief: effect.brief,
  report: reportOfUndo(run, effect),
});

export async function tellKey({ host }: Owners, { key }: SharedNames, news: KeyNews): Promise<void> {
  if (key) await host.signal(key, SIGNALS.keyNews, news);
}

export async function giveBack({ host }: Owners, { quota, token }: SharedNames): Promise<void> {
  if (quota) await host.signal(quota, SIGNALS.adjust, { token, amount: 0 });
}
