import { COMMANDS_STAND, isCommandTool, type SharedNames, type ToolVerdict, type UndoReport } from '../../protocol';
import { clip, codeSpan } from '../../text';
import { toolSchedule } from '../policy/schedule';
import { gotNoAnswer, verdictOf } from '../policy/verdict';
import type { Run } from '../run/run';
import { restoreFile } from './files';
import { fileOutcome } from './outcomes';
import { learnOfReset } from './reset';
import { giveBack, holdOfUndo, reportOfUndo, tellKey } from './shared-effect';
import { type SideEffect, undoUnknown } from './side-effect';
import { tellWhatWasUndone } from './undone-notice';

const AFTER_RESET = 'The run was reset, so the undo may have run before.';
const FILES_STAY = 'Files stay as they are when a run fails. `holdfast undo` restores them.';

/** Undoes the run's finished effects, newest first. One that fails does not stop the others. */
export async function undoEffects(run: Run, { withFiles }: { withFiles: boolean }): Promise<UndoReport> {
  const { ledger } = run;
  const own = ledger.own.reverse();
  const undoable = own.filter(({ undo, file, outcome }) => (undo || (withFiles && file)) && outcome.type === 'done');
  for (const effect of undoable) await (effect.undo ? undoEffect : restoreFile)(run, effect);
  tellWhatWasUndone(run, undoable, 'That run ended early');

  const report: UndoReport = { undone: [], notUndone: [], unknown: [] };
  for (const effect of own) {
    const { runId, callId, tool, brief, file } = effect;
    const { list, cause } = entryOf(ledger.current(effect));
    report[list].push({
      runId,
      callId,
      tool,
      brief,
      ...(file && { path: file.path }),
      cause: cause && clip(cause, 200),
    });
  }
  return report;
}

function entryOf(effect: SideEffect | undefined): { list: keyof UndoReport; cause?: string } {
  if (!effect) return { list: 'undone' };
  const { outcome } = effect;
  if (outcome.type === 'done') return { list: 'notUndone', cause: whyNoUndo(effect) };
  return { list: outcome.type === 'undo_failed' ? 'notUndone' : 'unknown', cause: outcome.cause };
}

const whyNoUndo = ({ tool, file }: SideEffect): string =>
  file ? FILES_STAY : isCommandTool(tool) ? COMMANDS_STAND : 'The tool has no undo.';

async function undoEffect(run: Run, effect: SideEffect): Promise<void> {
  const { host, ledger } = run;
  if (!ledger.wasReset) {
    ledger.recordUndoBegun(effect, reportOfUndo(run, effect));
    const verdict = await (effect.shared ? callSharedUndo(run, effect, effect.shared) : callUndo(run, effect));
    ledger.recordNothingInFlight();
    if (verdict.type === 'done') return ledger.recordUndone(effect);
    if (verdict.type === 'unknown') ledger.recordUndoUnknown(effect, verdict.cause);
    if (verdict.type === 'failed') return ledger.recordUndoFailed(effect, verdict.error.message);
    if (verdict.type === 'reset' && host.has('undo-before-reset')) await learnOfReset(run, verdict.execution);
  }
  const now = ledger.current(effect);
  if (now?.outcome.type === 'done') ledger.recordUndoFailed(effect, AFTER_RESET);
  if (now?.outcome.type === 'undo_unknown' && !now.outcomeId && host.has('file-outcome'))
    await fileOutcome(run, reportOfUndo(run, effect, now.outcome.cause));
}

/** While the undo is under way, other runs are told neither that the action is done nor that it is not. */
async function callSharedUndo(run: Run, effect: SideEffect, names: SharedNames): Promise<ToolVerdict> {
  const hold = holdOfUndo(run, effect, names);
  const { id, cause } = hold.report.outcome;
  await tellKey(run, names, { type: 'undoing', hold });
  const verdict = await callUndo(run, effect);
  if (verdict.type === 'done')
    await Promise.all([tellKey(run, names, { type: 'done', id, result: '' }), giveBack(run, names)]);
  else if (verdict.type === 'failed') await tellKey(run, names, { type: 'released', id });
  else
    await tellKey(run, names, { type: 'unknown', id, cause: 'cause' in verdict ? undoUnknown(verdict.cause) : cause });
  return verdict;
}

/** An undo has the effect of its tool: that of a write is attempted once. */
async function callUndo(run: Run, { callId, tool, brief, args = {}, undo }: SideEffect): Promise<ToolVerdict> {
  const { agent, policy, action, value } = undo!;
  const attempted = await run.host.call(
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
      undo: { value },
    },
    { ...toolSchedule(policy), onCancel: 'ignore', summary: codeSpan(`undo ${tool} ${brief}`) },
  );
  const verdict = verdictOf(attempted, policy.effect);
  const isUnanswered = policy.effect === 'idempotent' && verdict.type === 'failed' && gotNoAnswer(verdict.error.kind);
  return isUnanswered && run.host.has('unanswered-undo') ? { type: 'unknown', cause: verdict.error.message } : verdict;
}
