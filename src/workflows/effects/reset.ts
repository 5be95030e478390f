/** A reset takes a run back to before its undo, and the world stays as it is. */
import { type HandBack, QUERIES } from '../../protocol';
import { QUERY_OF_ENDED } from '../policy/schedule';
import type { Owners } from '../run/run';
import { unpack } from './packing';
import { fromRecord, isSameCall } from './side-effect';
import { undoneNotice } from './undone-notice';

export type Resetting = Owners<'ledger' | 'transcript'>;

/** Records that the run is now `execution`, and asks the execution before it what became of each side effect. */
export async function learnOfReset(run: Resetting, execution: string): Promise<void> {
  const { host, ledger } = run;
  const { execution: executionId, undoable } = ledger;
  ledger.recordReset(execution);
  if (undoable.length === 0 || !host.has('undo-before-reset')) return;

  const question = { runId: host.runId, executionId, query: QUERIES.handBack };
  const asked = await host.call('holdfast.queryEnded', question, QUERY_OF_ENDED);
  const answer = asked.type === 'ok' && asked.value.type === 'answer' ? (asked.value.value as HandBack) : undefined;
  const before = answer && unpack(answer).map(fromRecord);
  for (const effect of undoable) {
    const outcome = before?.find((each) => isSameCall(each, effect))?.outcome;
    if (!before || outcome?.type === 'undo_unknown') ledger.recordUndoUnknown(effect, 'The run was reset since.');
    else if (!outcome) ledger.recordUndone(effect);
  }
  const notice = undoneNotice(ledger, undoable, 'This run was reset after it had ended early');
  if (notice) run.transcript.tell(notice);
}
