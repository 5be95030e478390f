/** Reads from the answers of a run's counters how much of a quota was used when a call did not fit. */
import type { CounterAnswer } from '../../protocol';
import type { Entry, EventBody } from '../history/entries';

export class QuotaReader {
  /**
   * For an approval that is asked for now. History does not say which call an answer was for, so this is the least of
   * those that led to the approval. Too little can make a raised quota seem a change, and never hides one.
   */
  used?: number;
  private isTaken = false;

  read(entry: Entry, events: EventBody[]): void {
    if (events.some(({ type }) => type === 'model' || type === 'tool' || type === 'approval')) this.isTaken = true;
    if (entry.type !== 'local' || entry.name !== 'holdfast.askCounter' || !('result' in entry)) return;
    const answer = entry.result as CounterAnswer;
    if (answer.type !== 'over') return;
    this.used = Math.min(answer.used, this.isTaken ? Infinity : (this.used ?? Infinity));
    this.isTaken = false;
  }
}
