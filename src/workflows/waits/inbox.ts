import { clip, isObject } from '../../text';

/** Signals, expiry and withdrawal take turns here, in the order in which they came, so that only one closes a wait. */
export class Inbox {
  private last = Promise.resolve();

  inTurn(work: () => Promise<void>): Promise<void> {
    return (this.last = this.last.then(work));
  }
}

/** What can be recorded of one field of a signal that was refused. */
export const textField = (signal: unknown, field: string): string | undefined =>
  isObject(signal) && typeof signal[field] === 'string' ? clip(signal[field], 200) : undefined;
