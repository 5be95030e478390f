/** What comes after the loop. */
import type { HandBack, RunEnding } from '../../protocol';
import { isId } from '../../text';
import { undoEffects } from '../effects/undo';
import { leaveOf } from '../thread/leave';
import { STATE_VERSIONS } from '../versions';
import type { Conclusion } from './conclusion';
import type { Run } from './run';

export async function close(run: Run, conclusion: Conclusion): Promise<RunEnding> {
  const { host, input } = run;
  const undo = callsForUndo(run, conclusion) ? await undoEffects(run) : undefined;
  if (isId(input.thread)) await host.leaveThread(input.thread, leaveOf(run, conclusion));

  run.phase = conclusion.status;
  run.publish();
  const { runId, usage, unknownOutcomes } = run.status;
  const ending = { runId, ...conclusion, usage, unknownOutcomes, ...(undo && { undo }) };
  await run.note({ type: 'end', ending });
  return ending;
}

const callsForUndo = (run: Run, { status }: Conclusion): boolean =>
  status === 'failed' || (status === 'cancelled' && run.undoOnCancel === true);

/** What a sub-agent gives back to the run that called it. */
export function handBackOf(run: Run, ending: RunEnding): HandBack {
  const { ledger, wasReset } = run.ledger.save();
  const { perTool, waitedMs } = run.budget.save();
  return { version: STATE_VERSIONS.handBack, ending, ledger, perTool, waitedMs, wasReset };
}
