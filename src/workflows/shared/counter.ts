import type { Adjustment, CounterAnswer, CounterQuestion, SavedCounter, Share } from '../../protocol';

/** So that the state fits into a payload. Older shares count in full. */
const MAX_TOKENS = 5_000;
/** Shares with no token are summed in this many slots of the window, and each counts to the end of its slot. */
const SLOTS = 500;
/** No reservation takes more of what is left than it needs, or than this part. */
const LARGEST_PART = 1 / 20;
/** Sums of decimal fractions are not exact. */
const ROUNDING = 1e-9;

/** A sum over a window of time: one quota, or one period of a budget. */
export class Counter {
  constructor(
    private readonly now: () => number,
    readonly state: SavedCounter = { shares: [] },
  ) {}

  /** Until its last share no longer counts. */
  get msLeft(): number {
    return Math.max(0, ...this.current.map(({ until }) => until - this.now()));
  }

  /** Asking again with the same token gives the same grant. */
  ask({ token, max, forMs, least, most = least, force, empty, adjustment }: CounterQuestion): CounterAnswer {
    const { state } = this;
    if (adjustment) this.adjust(adjustment);
    Object.assign(state, { max, shares: empty ? [] : this.current });
    const earlier = token && state.shares.find((share) => share.token === token);
    if (earlier) return { type: 'granted', amount: earlier.amount };

    const used = state.shares.reduce((sum, { amount }) => sum + amount, 0);
    if (used + least > max + ROUNDING && !force) return { type: 'over', used };
    const amount = Math.max(least, Math.min(most, (max - used) * LARGEST_PART));
    if (token) state.shares.push({ token, amount, until: this.now() + forMs });
    if (state.shares.length > MAX_TOKENS + 2 * SLOTS) this.sumUp(forMs);
    return { type: 'granted', amount };
  }

  /** Only the first adjustment of a share counts. */
  adjust({ token, amount }: Adjustment): void {
    const { shares } = this.state;
    const index = shares.findIndex((share) => share.token === token);
    if (index < 0) return;
    const [{ until }] = shares.splice(index, 1) as [Share];
    this.addClosed(amount, until);
  }

  private get current(): Share[] {
    const now = this.now();
    return this.state.shares.filter(({ until }) => until > now);
  }

  private addClosed(amount: number, until: number): void {
    const { shares } = this.state;
    const sum = shares.find((share) => !share.token && share.until === until);
    if (sum) sum.amount += amount;
    else if (amount > 0) shares.unshift({ amount, until });
  }

  private sumUp(windowMs: number): void {
    const slotMs = Math.ceil(windowMs / SLOTS);
    for (const { amount, until } of this.state.shares.splice(0, this.state.shares.length - MAX_TOKENS))
      this.addClosed(amount, Math.ceil(until / slotMs) * slotMs);
  }
}
