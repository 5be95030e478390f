import { clip, isObject } from '../../text';

/** Handles signals, expiries and withdrawals one at a time, in the order in which they came, so only one closes a wait. */
export class InOrder {
  private last = Promise.resolve();

  add(work: () => Promise<void>): Promise<void> {
    return (this.last = this.last.then(work));
  }
}

/** What can be recorded of one field of a signal that was refused. */
export const textField = (signal: unknown, field: string): string | undefined =>
  isObject(signal) && typeof signal[field] === 'string' ? clip(signal[field], 200) : undefined;
