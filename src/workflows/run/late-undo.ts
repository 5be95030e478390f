/**
 * Undoes a run after its end. That is one more execution of the run, as a retry is. Temporal allows one at a time, and
 * each starts from the ledger of the one before, so no action is reversed twice.
 */
import {
  claimOf,
  digestOfMessages,
  emptyMemory,
  type LateUndo,
  REVISION,
  type RunEnding,
  taskOf,
  type UndoAnswer,
  type UndoEntry,
} from '../../protocol';
import { changedFiles } from '../effects/files';
import { hearSettlements, watchOutcomes } from '../effects/outcomes';
import { toRecord } from '../effects/side-effect';
import { undoEffects } from '../effects/undo';
import { undoReport } from '../effects/undo-report';
import { leaveOf } from '../thread/leave';
import { STATE_VERSIONS } from '../versions';
import { asEnded, checkpointOfEnded } from './ended';
import type { Run } from './run';

/** `earlier` is what this execution was started with, if it is an undo itself. */
export function undoAnswerOf(original: Run, executionId: string, wasReset: boolean, earlier?: LateUndo): UndoAnswer {
  const [run, ending] = asEnded(original);
  const { ledger, input } = run;
  // An unknown outcome may have been settled as done since the end.
  if (!ledger.own.some(({ undo, file, outcome }) => (undo ?? file) && outcome.type !== 'undo_failed'))
    return { type: 'nothing_to_undo', report: undoReport(ledger, ledger.own.reverse()) };

  const checkpoint = checkpointOfEnded(run, ending, wasReset);
  const policy = { ...checkpoint.state.policy, revision: REVISION };
  const state = { ...checkpoint.state, policy, calls: undefined };
  const before = earlier?.ending ?? ending;
  const mayBeRetried = before.status !== 'completed' && !('code' in before && before.code === 'terminated');
  const leave = earlier?.leave ?? (!original.ended && run.hasTurn ? leaveOf(run, ending) : undefined);
  return {
    type: 'ready',
    input: { ...input, input: taskOf(input.input) },
    carried: {
      checkpoint: { ...checkpoint, state, ...(!mayBeRetried && { messages: [] }) },
      undo: {
        of: executionId,
        // The undo makes a report of its own, and the payload may have no room for two.
        ending: { ...before, undo: undefined },
        endedAt: earlier?.endedAt ?? original.ended?.at ?? run.host.now(),
        leave,
      },
    },
  };
}

export async function undoLate(
  run: Run,
  { ending: before, endedAt, by, evenIfReliedOn, choice }: LateUndo,
): Promise<RunEnding> {
  const { ledger } = run;
  await run.note({ type: 'undo_requested', by });
  if (ledger.openOutcomes.length > 0) await watchOutcomes(run);
  hearSettlements(run);
  const why = 'A person asked to undo an earlier run';
  const undoing = { why, withFiles: true, evenIfReliedOn, chosen: choice?.calls };
  const { report, ofChosen, notice, gone } = await undoEffects(run, undoing);
  if (notice) await tellThread(run, notice, report.undone, gone);
  if (choice) await run.note({ type: 'undo_finished', requestId: choice.requestId, report: ofChosen });

  run.phase = before.status;
  run.publish();
  const account = { unknownOutcomes: ledger.unknownOutcomes, changedFiles: undefined, ...changedFiles(run) };
  const ending = { ...before, ...account, undo: report };
  run.ended = { ending, at: endedAt };
  await run.note({ type: 'end', ending, afterUndo: true });
  return ending;
}

/** It leaves under a name that is in no queue, so the thread only adds the notice and updates its unknown outcomes. */
async function tellThread(run: Run, notice: string, undone: UndoEntry[], actions: string[]): Promise<void> {
  const { host, input, ledger, leftOnThread } = run;
  if (input.thread === undefined) return;
  const unknown = ledger.own.filter(({ outcome }) => outcome.type === 'undo_unknown').map(toRecord);
  // A record with no doubt takes back an outcome that the thread holds as settled.
  const gone = undone.map(({ runId, callId, tool, brief }) => ({ runId, callId, tool, brief }));
  const message = { role: 'user', content: notice, notice: true, lasts: true } as const;
  // The run's own notice does not move the thread on, so a retry is still possible.
  if (leftOnThread) leftOnThread.digest = digestOfMessages([message], leftOnThread.digest);
  await host.leaveThread(input.thread, {
    version: STATE_VERSIONS.leave,
    runId: `${host.execution}/undo`,
    claim: claimOf(input),
    said: [message],
    undoNotice: notice,
    undone: actions,
    memory: { ...emptyMemory(), keep: 0, doubts: [...gone, ...unknown] },
  });
}
