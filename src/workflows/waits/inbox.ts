/** Signals, expiry and withdrawal take turns here, in the order in which they came, so that only one closes a wait. */
export class Inbox {
  private last = Promise.resolve();

  inTurn(work: () => Promise<void>): Promise<void> {
    return (this.last = this.last.then(work));
  }
}
