import type { ToolVerdict, UndoReport } from '../../protocol';
import { clip, codeSpan } from '../../text';
import { toolSchedule } from '../policy/schedule';
import { verdictOf } from '../policy/verdict';
import type { Run } from '../run/run';
import { learnOfReset } from './reset';
import type { SideEffect } from './side-effect';
import { tellWhatWasUndone } from './undone-notice';

const AFTER_RESET = 'The run was reset, so the undo may have run before.';

/** Undoes the run's finished effects, newest first. One that fails does not stop the others. */
export async function undoEffects(run: Run): Promise<UndoReport> {
  const { ledger } = run;
  const [own, undoable] = [ledger.own.reverse(), ledger.undoable.reverse()];
  for (const effect of undoable) await undoEffect(run, effect);
  tellWhatWasUndone(run, undoable, 'That run ended early');

  const report: UndoReport = { undone: [], notUndone: [], unknown: [] };
  for (const effect of own) {
    const { runId, callId, tool, brief } = effect;
    const { list, cause } = entryOf(ledger.current(effect));
    report[list].push({ runId, callId, tool, brief, cause: cause && clip(cause, 200) });
  }
  return report;
}

function entryOf(effect: SideEffect | undefined): { list: keyof UndoReport; cause?: string } {
  if (!effect) return { list: 'undone' };
  const { outcome } = effect;
  if (outcome.type === 'done') return { list: 'notUndone', cause: 'The tool has no undo.' };
  return { list: outcome.type === 'undo_failed' ? 'notUndone' : 'unknown', cause: outcome.cause };
}

async function undoEffect(run: Run, effect: SideEffect): Promise<void> {
  const { host, ledger } = run;
  if (!ledger.wasReset) {
    ledger.recordUndoBegun(effect);
    const verdict = await callUndo(run, effect, effect.undo!);
    ledger.recordNothingInFlight();
    if (verdict.type === 'done') return ledger.recordUndone(effect);
    if (verdict.type === 'unknown') return ledger.recordUndoUnknown(effect, verdict.cause);
    if (verdict.type === 'failed') return ledger.recordUndoFailed(effect, verdict.error.message);
    if (verdict.type === 'reset' && host.has('undo-before-reset')) await learnOfReset(run, verdict.execution);
  }
  if (ledger.current(effect)?.outcome.type === 'done') ledger.recordUndoFailed(effect, AFTER_RESET);
}

/** An undo has the effect of its tool: that of a write is attempted once. */
async function callUndo(
  run: Run,
  { callId, tool, brief, args = {} }: SideEffect,
  { agent, policy, action, value }: NonNullable<SideEffect['undo']>,
): Promise<ToolVerdict> {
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
  return verdictOf(attempted, policy.effect);
}
