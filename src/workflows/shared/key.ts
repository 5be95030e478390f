import type { EffectRecord, Hold, KeyAnswer, KeyNews, KeyQuestion, OutcomeReport, Settled } from '../../protocol';
import { asText } from '../../text';
import type { Change } from '../versions';

/** A call whose outcome is unknown. */
type Doubt = Pick<Hold, 'token' | 'digest' | 'brief'> & { effect: EffectRecord };

export interface SavedKey {
  /** Every attempt makes its idempotency key from this. */
  action: string;
  ttlMs: number;
  expiresAt: number;
  done?: Pick<Hold, 'token' | 'digest' | 'brief'> & { result: string };
  /** The latest runs that were told that it is done. */
  toldTo?: string[];
  hold?: Hold;
  /** The `deadline` of the question that took the hold, by which the questions of one execution are ordered. */
  heldAt?: number;
  doubts: Doubt[];
  /** Runs that wait for the hold to end. */
  waiting: string[];
  /** Runs that ask a person, and need not once the action is done or its doubts have changed. */
  watching: string[];
}

export interface Clock {
  now(): number;
  uuid(): string;
  has(change: Change): boolean;
}

/** Until its first question. */
const FIRST_TTL_MS = 60_000;
/** Those before them look again by themselves: at their next try, or after their approval. */
const MAX_RUNS = 1_000;
const MAX_TOLD = 10;

const idOf = ({ report }: Hold): string => report.outcome.id;
const adding = (runs: string[], runId: string): string[] => [...new Set([...runs, runId])].slice(-MAX_RUNS);

/** One action, for all the runs that share its key. */
export class Key {
  readonly state: SavedKey;
  /** What its owner has to do: file these, and send those runs `keyChanged`. */
  readonly toReport: OutcomeReport[] = [];
  readonly toWake: string[] = [];

  constructor(
    private readonly clock: Clock,
    saved?: SavedKey,
  ) {
    const expiresAt = clock.now() + FIRST_TTL_MS;
    this.state = saved ?? {
      action: clock.uuid(),
      ttlMs: FIRST_TTL_MS,
      expiresAt,
      doubts: [],
      waiting: [],
      watching: [],
    };
  }

  /** Undefined while it is held or in doubt: only a known outcome is ever forgotten. */
  get msLeft(): number | undefined {
    const { hold, doubts, expiresAt } = this.state;
    return hold || doubts.length > 0 ? undefined : Math.max(0, expiresAt - this.clock.now());
  }

  ask({ runId, execution, deadline, ttlMs, hold, despite, undo }: KeyQuestion): KeyAnswer {
    const { state } = this;
    // An execution makes one call at a time. If it asks anew while it holds the key, it never got the first answer.
    // But a question from before the hold can arrive late, and then nobody waits for its answer.
    if (state.hold?.execution === execution) {
      const isLate = deadline <= (state.heldAt ?? 0) && !(hold && idOf(hold) === idOf(state.hold));
      if (isLate && this.clock.has('late-question')) return { type: 'busy', runId };
      this.endHold();
    }
    if (!state.hold) state.heldAt = deadline;
    if (this.msLeft === 0) this.startAfresh();
    if (undo) return this.holdForUndo(hold!, undo.evenIfReliedOn);
    if (state.done && !state.hold) {
      state.toldTo = adding(state.toldTo ?? [], runId).slice(-MAX_TOLD);
      return { type: 'done', ...state.done };
    }
    state.ttlMs = ttlMs;
    this.renew();
    if (state.hold) {
      state.waiting = adding(state.waiting, runId);
      return { type: 'busy', runId: state.hold.runId };
    }
    const effects = state.doubts.map(({ effect }) => effect);
    const isHeldBack = effects.some(({ outcomeId }) => !despite.includes(outcomeId!));
    if (hold && !isHeldBack) state.hold = hold;
    else state.watching = adding(state.watching, runId);
    return isHeldBack ? { type: 'unknown', effects } : { type: 'free', action: state.action };
  }

  hear(news: KeyNews): void {
    const { state } = this;
    const { hold } = state;
    if (news.type === 'undoing') {
      if (!hold && state.done?.token === news.hold.token) state.hold = news.hold;
    } else if (hold && idOf(hold) === news.id) {
      this.endHold();
      if (news.type === 'unknown') this.recordUnknown(hold, news.cause);
      if (news.type === 'done') this.recordKnown(hold, hold.report.outcome.undo ? undefined : news.result);
    }
  }

  /** The execution that held it has ended. */
  loseHolder(hold: Hold): void {
    this.hear({ type: 'unknown', id: idOf(hold), cause: hold.report.outcome.cause });
  }

  settle({ id, settlement }: Settled): void {
    const { state } = this;
    // Its run or its thread may have filed the outcome before the key has heard of it.
    if (state.hold && idOf(state.hold) === id) this.loseHolder(state.hold);
    const doubt = state.doubts.find(({ effect }) => effect.outcomeId === id);
    if (!doubt) return;
    state.doubts = state.doubts.filter((each) => each !== doubt);
    if (settlement.type === 'happened') this.recordKnown(doubt, asText(settlement.result));
    else this.changed();
  }

  /** An action that the key has forgotten, or has since done anew, is undone with no hold. */
  private holdForUndo(hold: Hold, evenIfReliedOn = false): KeyAnswer {
    const { state } = this;
    if (state.done?.token === hold.token) {
      if (state.hold) return { type: 'busy', runId: state.hold.runId };
      const runIds = (state.toldTo ?? []).filter((runId) => runId !== hold.runId);
      if (runIds.length > 0 && !evenIfReliedOn) return { type: 'relied_on', runIds };
      state.hold = hold;
    }
    return { type: 'free', action: state.action };
  }

  private endHold(): void {
    const { state } = this;
    state.hold = undefined;
    this.toWake.push(...state.waiting.splice(0));
    this.renew();
  }

  /** With no result, the action has been undone. */
  private recordKnown({ token, digest, brief }: Omit<Doubt, 'effect'>, result: string | undefined): void {
    if (result === undefined) this.startAfresh();
    else this.state.done ??= { token, digest, brief, result };
    this.changed();
  }

  private recordUnknown({ token, digest, brief, report }: Hold, cause: string): void {
    const { state } = this;
    const { id, runId, callId, tool, undo } = report.outcome;
    const effect: EffectRecord = {
      runId,
      callId,
      tool,
      brief,
      doubt: cause,
      unknown: undo ? 'undo' : 'call',
      outcomeId: id,
    };
    state.doubts.push({ token, digest, brief, effect });
    if (undo) this.startAfresh();
    this.toReport.push({
      ...report,
      outcome: { ...report.outcome, cause },
      reconcile: report.reconcile && { ...report.reconcile, action: state.action },
    });
    this.changed();
  }

  /** The service would answer the old idempotency key with the old result. */
  private startAfresh(): void {
    Object.assign(this.state, { done: undefined, toldTo: undefined, action: this.clock.uuid() });
  }

  private changed(): void {
    this.toWake.push(...this.state.watching.splice(0));
    this.renew();
  }

  private renew(): void {
    this.state.expiresAt = this.clock.now() + this.state.ttlMs;
  }
}
