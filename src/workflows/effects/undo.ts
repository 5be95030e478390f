import type { ToolVerdict, UndoEntry, UndoReport } from '../../protocol';
import { clip, codeSpan } from '../../text';
import { toolSchedule } from '../policy/schedule';
import { verdictOf } from '../policy/verdict';
import type { Run } from '../run/run';
import type { SideEffect } from './side-effect';

type Undone = { list: keyof UndoReport; cause?: string };

const AFTER_RESET = 'The run was reset, so the undo may have run before.';
const LISTED = 50;

/** Undoes the run's finished effects, newest first. One that fails does not stop the others. */
export async function undoEffects(run: Run): Promise<UndoReport> {
  const report: UndoReport = { undone: [], notUndone: [], unknown: [] };
  for (const effect of run.ledger.own.reverse()) {
    const { list, cause } = await undoEffect(run, effect);
    const { runId, callId, tool, brief } = effect;
    report[list].push({ runId, callId, tool, brief, cause: cause && clip(cause, 200) });
  }
  if (report.undone.length > 0) run.transcript.append({ role: 'user', content: undoneNotice(report.undone) });
  return report;
}

function undoneNotice(undone: UndoEntry[]): string {
  const calls = undone.slice(0, LISTED).map(({ tool, brief }) => `\n- ${tool} ${brief}`);
  return `That run ended early, and these actions were undone:${calls.join('')}`;
}

async function undoEffect(run: Run, effect: SideEffect): Promise<Undone> {
  const { ledger } = run;
  const { outcome } = effect;
  if (outcome.type === 'unknown' || outcome.type === 'undo_unknown') return { list: 'unknown', cause: outcome.cause };
  if (outcome.type === 'undo_failed') return { list: 'notUndone', cause: outcome.cause };
  if (!effect.undo) return { list: 'notUndone', cause: 'The tool has no undo.' };

  const verdict = ledger.wasReset ? undefined : await callUndo(run, effect, effect.undo);
  if (verdict?.type === 'done') {
    ledger.recordUndone(effect);
    return { list: 'undone' };
  }
  if (verdict?.type === 'unknown') return { list: 'unknown', cause: ledger.recordUndoUnknown(effect, verdict.cause) };
  const cause = verdict?.type === 'failed' ? verdict.error.message : AFTER_RESET;
  ledger.recordUndoFailed(effect, cause);
  return { list: 'notUndone', cause };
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
