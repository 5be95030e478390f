import {
  type ChosenCall,
  chosenCall,
  labelHashes,
  type SharedNames,
  type ToolVerdict,
  UNDO_NOT_BEGUN,
  undoOutcomeIdOf,
  type UndoReport,
} from '../../protocol';
import { clip, codeSpan } from '../../text';
import { deadlineOfQuestion, SHARED_STATE, toolSchedule } from '../policy/schedule';
import { gotNoAnswer, verdictOf, verdictOfIdempotent } from '../policy/verdict';
import type { Owners } from '../run/run';
import { restoreFile } from './files';
import type { AttemptedWrite } from './late-results';
import { fileOutcome } from './outcomes';
import { learnOfReset, type Resetting } from './reset';
import { giveBack, holdOfUndo, type Reporting, reportOfUndo, tellKey } from './shared-effect';
import { actionName, isSameCall, type SideEffect, undoUnknown } from './side-effect';
import { type Postponed, undoReport } from './undo-report';
import { undoneNotice } from './undone-notice';

type Undoer = Reporting & Resetting & Owners<'caller'>;

interface Undoing {
  /** Starts the notice for the model. */
  why: string;
  /** Ends that notice. */
  advice?: string;
  withFiles: boolean;
  evenIfReliedOn?: boolean;
  /** Default: all. */
  chosen?: ChosenCall[];
}

interface Undone {
  /** On all of the run's side effects. */
  report: UndoReport;
  /** On the chosen calls that the ledger had. */
  ofChosen: UndoReport;
  notice?: string;
  /** Names the actions that the notice is about. */
  gone: string[];
}

type UndoVerdict = ToolVerdict | ({ type: 'postponed' } & Postponed);

const AFTER_RESET = 'The run was reset, so the undo may have run before.';
const RELIED_ON = 'Another run was told that it is done, so a person has to confirm its undo.';
const NOT_CHOSEN = { cause: 'It was not among the calls to undo.' };
const TOO_MANY_UNKNOWN = 'Too many undos have an unknown outcome. Settle those, and undo the run again.';

/** Undoes the run's finished effects, newest first, and tells its model. One that fails does not stop the others. */
export async function undoEffects(
  run: Undoer,
  { why, advice, withFiles, evenIfReliedOn, chosen }: Undoing,
): Promise<Undone> {
  const { ledger } = run;
  const own = ledger.own.reverse();
  const wanted = chosen ? own.filter((effect) => isAmong(chosen, effect)) : own;
  const undoable = wanted.filter(({ undo, file, outcome }) => (undo || (withFiles && file)) && outcome.type === 'done');
  const postponed = new Map<SideEffect, Postponed | undefined>();
  for (const effect of undoable) {
    if (effect.undo) postponed.set(effect, await undoEffect(run, effect, evenIfReliedOn));
    else await restoreFile(run, effect);
  }
  const undone = undoneNotice(ledger, undoable, why);
  const notice = undone && advice ? `${undone}\n${advice}` : undone;
  if (notice) run.transcript.tell(notice);
  const whyItStands = (effect: SideEffect) => (wanted.includes(effect) ? postponed.get(effect) : NOT_CHOSEN);
  const report = undoReport(ledger, own, whyItStands);
  const isGone = (effect: SideEffect) => [undefined, 'undo_unknown'].includes(ledger.current(effect)?.outcome.type);
  const gone = undoable.filter(isGone).map(actionName).reverse();
  return { report, ofChosen: chosen ? undoReport(ledger, wanted, whyItStands) : report, notice, gone };
}

function isAmong(chosen: ChosenCall[], { runId, callId, undo, file }: SideEffect): boolean {
  const action = file?.id ?? undo?.action;
  if (action === undefined) return false;
  const call = chosenCall(runId, callId, action);
  return chosen.some((each) => each.action === call.action && isSameCall(each, call));
}

/** Records what became of the undo. If that never began, the ledger stays as it is, and this returns why. */
async function undoEffect(run: Undoer, effect: SideEffect, evenIfReliedOn?: boolean): Promise<Postponed | undefined> {
  const { host, ledger } = run;
  if (!ledger.wasReset) {
    if (!ledger.mayBeginUndo) return { cause: TOO_MANY_UNKNOWN };
    ledger.recordUndoBegun(effect, reportOfUndo(run, effect));
    const { shared } = effect;
    const verdict = await (shared ? callSharedUndo(run, effect, shared, evenIfReliedOn) : callUndo(run, effect));
    ledger.recordUndoEnded();
    if (verdict.type === 'postponed') return { cause: verdict.cause, reliedOnBy: verdict.reliedOnBy };
    if (verdict.type === 'failed' && UNDO_NOT_BEGUN.includes(verdict.error.kind) && run.switches.keepsUnbegunUndo)
      return { cause: `${clip(verdict.error.message, 200)} Its undo can be tried again.` };
    if (verdict.type === 'done') ledger.recordUndone(effect);
    if (verdict.type === 'unknown') ledger.recordUndoUnknown(effect, verdict.cause);
    if (verdict.type === 'failed') ledger.recordUndoFailed(effect, verdict.error.message);
    if (verdict.type === 'reset' && host.has('undo-before-reset')) await learnOfReset(run, verdict.execution);
  }
  const now = ledger.current(effect);
  if (now?.outcome.type === 'done') ledger.recordUndoFailed(effect, AFTER_RESET);
  if (now?.outcome.type === 'undo_unknown' && !now.outcomeId && host.has('file-outcome'))
    await fileOutcome(run, reportOfUndo(run, effect, now.outcome.cause));
  return undefined;
}

/** While the undo is under way, other runs are told neither that the action is done nor that it is not. */
async function callSharedUndo(
  run: Undoer,
  effect: SideEffect,
  names: SharedNames,
  evenIfReliedOn?: boolean,
): Promise<UndoVerdict> {
  const { id, cause } = reportOfUndo(run, effect).outcome;
  const verdict = (await holdKey(run, effect, names, evenIfReliedOn)) ?? (await callUndo(run, effect));
  if (verdict.type === 'done')
    await Promise.all([tellKey(run, names, { type: 'done', id, result: '' }), giveBack(run, names)]);
  else if (verdict.type === 'failed' || verdict.type === 'postponed')
    await tellKey(run, names, { type: 'released', id });
  else
    await tellKey(run, names, { type: 'unknown', id, cause: 'cause' in verdict ? undoUnknown(verdict.cause) : cause });
  return verdict;
}

/** Undefined if the undo may begin. */
async function holdKey(
  run: Undoer,
  effect: SideEffect,
  names: SharedNames,
  evenIfReliedOn?: boolean,
): Promise<UndoVerdict | undefined> {
  const { host, ledger } = run;
  const hold = holdOfUndo(run, effect, names);
  if (!names.key || !run.switches.asksKeyBeforeUndo) {
    await tellKey(run, names, { type: 'undoing', hold });
    return undefined;
  }
  const question = {
    id: names.key,
    deadline: deadlineOfQuestion(host.now()),
    runId: host.runId,
    execution: ledger.execution,
    ttlMs: effect.undo!.policy.sharedKey!.ttlMs,
    hold,
    despite: [],
    labels: labelHashes(run.input.labels),
    undo: { evenIfReliedOn },
  };
  const asked = await host.call('holdfast.askKey', question, SHARED_STATE);
  const answer = asked.type === 'ok' ? asked.value : undefined;
  if (answer?.type === 'free') return undefined;
  if (answer?.type === 'reset') return answer;
  if (answer?.type === 'freed')
    return {
      type: 'postponed',
      cause: `${clip(answer.by, 80)} has freed its key, so it may have been reversed by hand.`,
    };
  if (answer?.type === 'relied_on') return { type: 'postponed', cause: RELIED_ON, reliedOnBy: answer.runIds };
  return { type: 'postponed', cause: 'Its key is in use or cannot be reached. Its undo can be tried again.' };
}

/** An undo has the effect of its tool: that of a write is attempted once. */
async function callUndo(
  run: Undoer,
  { runId, callId, tool, brief, args = {}, undo }: SideEffect,
): Promise<ToolVerdict> {
  const { agent, policy, action, value } = undo!;
  const unansweredIsUnknown = (policy.effect === 'idempotent' && run.switches.unansweredIsUnknown) || undefined;
  let attempted: AttemptedWrite = await run.host.call(
    'holdfast.tool',
    {
      ...run.caller,
      agent,
      callId,
      tool,
      args,
      effect: policy.effect,
      action: `undo ${action}`,
      execution: run.ledger.execution,
      unansweredIsUnknown,
      undo: { value, runId },
    },
    { ...toolSchedule(policy), onCancel: 'ignore', summary: codeSpan(`undo ${tool} ${brief}`) },
  );
  if (unansweredIsUnknown) return verdictOfIdempotent(attempted);
  if (policy.effect === 'write' && attempted.type !== 'ok')
    attempted = await run.lateResults.orLate(undoOutcomeIdOf(run.ledger.execution, { runId, callId }), attempted);
  const verdict = verdictOf(attempted, policy.effect);
  const isUnanswered = policy.effect === 'idempotent' && verdict.type === 'failed' && gotNoAnswer(verdict.error.kind);
  return isUnanswered && run.host.has('unanswered-undo') ? { type: 'unknown', cause: verdict.error.message } : verdict;
}
