/** Says what has become of each of a run's side effects. */
import { COMMANDS_STAND, isCommandTool, type UndoEntry, type UndoReport } from '../../protocol';
import { clip } from '../../text';
import type { Ledger } from './ledger';
import type { SideEffect } from './side-effect';

/** Why an action stands although its undo could still be tried. */
export type Postponed = Pick<UndoEntry, 'reliedOnBy'> & { cause: string };

const FILES_STAY = 'Files stay as they are when a run fails. `holdfast undo` restores them.';

/** `effects` are entries of the ledger from before the undo, newest first. */
export function undoReport(
  ledger: Ledger,
  effects: SideEffect[],
  postponed: (effect: SideEffect) => Postponed | undefined = () => undefined,
): UndoReport {
  const report: UndoReport = { undone: [], notUndone: [], unknown: [] };
  for (const effect of effects) {
    const { runId, callId, tool, brief, file } = effect;
    const named = { runId, callId, tool, brief, ...(file && { path: file.path }) };
    const outcome = ledger.current(effect)?.outcome;
    if (!outcome) report.undone.push(named);
    else if (outcome.type === 'done') report.notUndone.push({ ...named, ...(postponed(effect) ?? whyNoUndo(effect)) });
    else
      report[outcome.type === 'undo_failed' ? 'notUndone' : 'unknown'].push({
        ...named,
        cause: clip(outcome.cause, 200),
      });
  }
  return report;
}

const whyNoUndo = ({ tool, file }: SideEffect) => ({
  cause: file ? FILES_STAY : isCommandTool(tool) ? COMMANDS_STAND : 'The tool has no undo.',
});
