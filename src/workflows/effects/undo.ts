import { type EffectRecord, type ToolVerdict, type UndoReport } from '../../protocol';
import { verdictOf } from '../calls/execute';
import { isOwn } from '../policy/effects';
import { toolSchedule } from '../policy/schedule';
import { clip, codeSpan } from '../../text';
import type { Run } from '../run/run';

const refusal = (message: string): ToolVerdict => ({ type: 'failed', error: { kind: 'not_run', message } });
const AFTER_RESET = 'The run was reset, so the undo may have run before.';

/** Undoes the run's finished effects, newest first. One that fails does not stop the others. */
export async function undoEffects(run: Run): Promise<UndoReport> {
  const { state, host } = run;
  const report: UndoReport = { undone: [], notUndone: [], unknown: [] };
  for (const record of state.ledger.filter((each) => isOwn(each, host.runId)).reverse()) {
    const { runId, callId, tool, brief, doubt } = record;
    const list = (where: keyof UndoReport, cause?: string) =>
      report[where].push({ runId, callId, tool, brief, cause: cause && clip(cause, 200) });
    const verdict: ToolVerdict = doubt ? { type: 'unknown', cause: doubt } : await undo(run, record);
    if (verdict.type === 'done') {
      state.ledger = state.ledger.filter((each) => each !== record);
      list('undone');
    } else if (verdict.type === 'unknown') {
      record.doubt ??= `Its undo may or may not have happened. ${clip(verdict.cause, 500)}`;
      list('unknown', record.doubt);
    } else {
      const cause = verdict.type === 'failed' ? verdict.error.message : AFTER_RESET;
      // The run that called this one may come to undo it too.
      if (record.undo) record.notUndone = clip(cause, 200);
      list('notUndone', cause);
    }
  }
  return report;
}

/** An undo has the effect of its tool: that of a write is attempted once. */
async function undo(run: Run, { callId, tool, brief, args, undo, notUndone }: EffectRecord): Promise<ToolVerdict> {
  if (!undo || !args) return refusal('The tool has no undo.');
  if (notUndone) return refusal(notUndone);
  if (run.state.wasReset) return refusal(AFTER_RESET);
  const { agent, policy, action, value } = undo;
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
      execution: run.execution,
      undo: { value },
    },
    { ...toolSchedule(policy), onCancel: 'ignore', summary: codeSpan(`undo ${tool} ${brief}`) },
  );
  return verdictOf(attempted, policy.effect);
}
