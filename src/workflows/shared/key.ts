import {
  type EffectRecord,
  type FreeAnswer,
  type FreeRequest,
  type Hold,
  type KeyAnswer,
  type KeyNews,
  type KeyQuestion,
  type KeyRecords,
  labelHashes,
  type OutcomeReport,
  type Settled,
} from '../../protocol';
import { asText } from '../../text';
import type { Change } from '../versions';
import {
  addFinished,
  type Attempt,
  emptySlot,
  hasActed,
  hasAll,
  isOf,
  nextAction,
  recordTold,
  reliersOf,
  type Slot,
  trimmed,
} from './key-slot';

export interface SavedKey {
  /** The first is for the questions of release 0.2.0, which named no labels. */
  slots: Slot[];
  /** How often an action was recorded as done or unknown. An approval to repeat those of other labels is for one count. */
  recorded?: number;
  ttlMs: number;
  expiresAt: number;
  /** One call at a time, of whichever labels. */
  hold?: Hold;
  /** The `deadline` of the question that took the hold, by which the questions of one execution are ordered. */
  heldAt?: number;
  /** Runs that wait for the hold to end. */
  waiting: string[];
  /** Runs that ask a person, and have to look again when the key's actions change. */
  watching: string[];
}

export interface KeyHost {
  now(): number;
  uuid(): string;
  has(change: Change): boolean;
}

/** Until its first question. */
const FIRST_TTL_MS = 60_000;
/** Earlier runs are not woken. They look again by themselves: at their next try, or after their approval. */
const MAX_RUNS = 1_000;
const MAX_FREED = 20;
/** Stands for all actions of other labels, of which a run learns only that there are some. */
const OTHER_LABELS = 'others';

const idOf = ({ report }: Hold): string => report.outcome.id;
const adding = (runs: string[], runId: string): string[] => [...new Set([...runs, runId])].slice(-MAX_RUNS);

/** The actions that have one key, for all the runs that share it. */
export class Key {
  readonly state: SavedKey;
  /** What its owner has to do: file these, and send those runs `keyChanged`. */
  readonly toReport: OutcomeReport[] = [];
  readonly toWake: string[] = [];

  constructor(
    private readonly host: KeyHost,
    saved?: SavedKey,
  ) {
    const expiresAt = host.now() + FIRST_TTL_MS;
    this.state = saved ?? {
      slots: [emptySlot(host.uuid())],
      ttlMs: FIRST_TTL_MS,
      expiresAt,
      waiting: [],
      watching: [],
    };
  }

  /** Undefined while it is held or has an unknown outcome: only a known outcome is ever forgotten. */
  get msLeft(): number | undefined {
    const { hold, slots, expiresAt } = this.state;
    return hold || slots.some(({ unknown }) => unknown.length > 0)
      ? undefined
      : Math.max(0, expiresAt - this.host.now());
  }

  ask(question: KeyQuestion): KeyAnswer {
    const { state } = this;
    const { runId, execution, deadline, hold, undo } = question;
    // An execution makes one call at a time. If it asks anew while it holds the key, it never got the first answer.
    // But a question from before the hold can arrive late, and then nobody waits for its answer.
    if (state.hold?.execution === execution) {
      const isLate = deadline <= (state.heldAt ?? 0) && !(hold && idOf(hold) === idOf(state.hold));
      if (isLate && this.host.has('late-question')) return { type: 'busy', runId };
      this.endHold();
    }
    if (!state.hold) state.heldAt = deadline;
    if (this.msLeft === 0) state.slots = [emptySlot(this.host.uuid())];
    return undo ? this.askToUndo(hold!, undo.evenIfReliedOn) : this.askToAct(question);
  }

  hear(news: KeyNews): void {
    const { hold } = this.state;
    if (news.type === 'undoing') {
      if (!hold) this.holdForUndo(news.hold);
    } else if (hold && idOf(hold) === news.id) {
      const slot = this.heldSlot!;
      const { token, digest, brief, untrusted, runId } = hold;
      const attempt = { token, digest, brief, untrusted, runId, ...slot.held! };
      this.endHold();
      if (news.type === 'released') return;
      if (hold.report.outcome.undo) this.remove(slot, token);
      if (news.type === 'unknown') this.recordUnknown(slot, attempt, hold.report, news.cause);
      else if (!hold.report.outcome.undo) this.recordDone(slot, attempt, news.result);
      this.changed();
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
    for (const slot of state.slots) {
      const found = slot.unknown.find(({ effect }) => effect.outcomeId === id);
      if (!found) continue;
      const { effect, ...attempt } = found;
      slot.unknown = slot.unknown.filter((each) => each !== found);
      if (settlement.type === 'happened') this.recordDone(slot, attempt, asText(settlement.result));
      this.changed();
    }
  }

  /** What the runs that have all of `labels` did. */
  records(labels: string[]): KeyRecords {
    const slots = this.slotsWith(labels);
    return {
      done: slots.flatMap(({ done }) => done.map(({ runId, brief, at }) => ({ runId, brief, at }))),
      unknownOutcomes: slots.flatMap(({ unknown }) => unknown.map(({ effect }) => effect.outcomeId!)),
      freed: slots.flatMap(({ freed = [] }) => freed.map(({ token, ...record }) => record)),
    };
  }

  /** A person says that the finished actions of some labels no longer count. */
  free({ labels, by, reason }: FreeRequest): FreeAnswer {
    const slots = this.slotsWith(labels).filter((slot) => hasActed(slot) || slot.held);
    if (slots.length === 0) return { type: 'refused', because: 'not_found' };
    if (slots.length > 1 && labels.length === 0) return { type: 'refused', because: 'ambiguous' };
    if (slots.some(({ held }) => held)) return { type: 'refused', because: 'in_flight' };
    if (slots.some(({ unknown }) => unknown.length > 0)) return { type: 'refused', because: 'unknown_outcome' };
    const freedAt = new Date(this.host.now()).toISOString();
    for (const slot of slots) {
      const freed = slot.done.map(({ token, runId, brief }) => ({ token, runId, brief, by, reason, freedAt }));
      slot.freed = [...(slot.freed ?? []), ...freed].slice(-MAX_FREED);
      for (const { token } of freed) this.remove(slot, token);
    }
    this.changed();
    return { type: 'freed', records: this.records(labels) };
  }

  /**
   * Keeps of the actions of these labels only that there were some, so the next call with the key waits for a person.
   * With `unlabelled`, the same for actions whose labels 0.2.0 did not keep. False if one is in flight or unknown.
   */
  forget(labels: string[], unlabelled = false): boolean {
    const slots = this.state.slots.filter((slot) => (slot.labels ? hasAll(slot, labels) : unlabelled));
    if (slots.some(({ held, unknown }) => held ?? unknown.length > 0)) return false;
    for (const slot of slots) {
      const done = slot.done.map(({ token, action }) => ({ token, action, brief: '' }));
      Object.assign(slot, { labels: undefined, done, freed: undefined });
    }
    return true;
  }

  private get heldSlot(): Slot | undefined {
    return this.state.slots.find(({ held }) => held);
  }

  private slotsWith(labels: string[]): Slot[] {
    return this.state.slots.filter((slot) => hasAll(slot, labels));
  }

  private askToAct({ runId, ttlMs, hold, despite, labels, asksBeforeRepeat }: KeyQuestion): KeyAnswer {
    const { state } = this;
    const own = labels ? state.slots.find((slot) => isOf(slot, labels)) : state.slots[0];
    const latest = own?.done.at(-1);
    if (latest && !state.hold && !asksBeforeRepeat) {
      recordTold(latest, runId);
      const { digest, brief, result, untrusted } = latest;
      return { type: 'done', digest, brief, result, untrusted };
    }
    const effects = own?.unknown.map(({ effect }) => effect) ?? [];
    const isHeldBack = effects.some(({ outcomeId }) => !despite.includes(outcomeId!));
    const repeat = labels && this.repeatFor(own);
    if (repeat && !state.hold && !isHeldBack && !despite.includes(repeat.id)) {
      state.watching = adding(state.watching, runId);
      // If the person says no, the run takes the earlier action for its own.
      if (latest) recordTold(latest, runId);
      return repeat;
    }

    state.ttlMs = ttlMs;
    this.renew();
    if (state.hold) {
      state.waiting = adding(state.waiting, runId);
      return { type: 'busy', runId: own?.held ? state.hold.runId : undefined };
    }
    // A worker of 0.2.0 cannot ask a person about a repeat, so its run waits until a newer worker asks again.
    if (!labels && state.slots.slice(1).some(hasActed)) return { type: 'busy' };
    if (!hold || isHeldBack) state.watching = adding(state.watching, runId);
    if (isHeldBack) {
      for (const attempt of own!.unknown) recordTold(attempt, runId);
      return { type: 'unknown', effects };
    }
    // A run that only looks makes no use of the name.
    return { type: 'free', action: hold ? this.holdToAct(own, hold) : '' };
  }

  /** A run whose own labels have an unknown outcome was asked about other labels before that attempt. */
  private repeatFor(own: Slot | undefined): Extract<KeyAnswer, { type: 'repeat' }> | undefined {
    const latest = own?.done.at(-1);
    if (latest)
      return { type: 'repeat', id: latest.token, earlier: { runId: latest.runId, brief: latest.brief, at: latest.at } };
    const { slots, recorded } = this.state;
    if (own?.unknown.length || !slots.some(hasActed)) return undefined;
    return { type: 'repeat', id: recorded ? `${OTHER_LABELS} ${recorded}` : OTHER_LABELS };
  }

  /** Returns the name of the action. */
  private holdToAct(own: Slot | undefined, hold: Hold): string {
    const { state } = this;
    const slot = own ?? emptySlot(this.host.uuid());
    const labels = labelHashes(hold.report.outcome.labels);
    // Under 0.2.0, runs of other labels could act in one slot. It then belongs to none of them.
    slot.labels = !hasActed(slot) || isOf(slot, labels) ? labels : undefined;
    slot.held = { action: nextAction(slot), isSeparate: slot.done.length > 0 };
    if (!own) state.slots = trimmed([...state.slots, slot]);
    state.hold = hold;
    return slot.held.action;
  }

  /** An action that the key has forgotten is undone with no hold. */
  private askToUndo(hold: Hold, evenIfReliedOn = false): KeyAnswer {
    const { slots } = this.state;
    const freed = slots.flatMap(({ freed = [] }) => freed).find(({ token }) => token === hold.token);
    if (freed) return { type: 'freed', by: freed.by };
    const finished = slots.flatMap(({ done }) => done).find(({ token }) => token === hold.token);
    if (finished && this.state.hold) return { type: 'busy' };
    const runIds = reliersOf(slots, hold.token).filter((runId) => runId !== hold.runId);
    if (runIds.length > 0 && !evenIfReliedOn) return { type: 'relied_on', runIds };
    this.holdForUndo(hold);
    return { type: 'free', action: '' };
  }

  private holdForUndo(hold: Hold): void {
    for (const slot of this.state.slots) {
      const finished = slot.done.find(({ token }) => token === hold.token);
      if (!finished) continue;
      slot.held = { action: finished.action, isSeparate: finished.isSeparate };
      this.state.hold = hold;
    }
  }

  private endHold(): void {
    const { state } = this;
    state.hold = this.heldSlot!.held = undefined;
    this.toWake.push(...state.waiting.splice(0));
    this.renew();
  }

  private recordDone(slot: Slot, attempt: Attempt, result: string): void {
    this.state.recorded = (this.state.recorded ?? 0) + 1;
    addFinished(slot, { ...attempt, result, at: new Date(this.host.now()).toISOString() });
    this.state.slots = trimmed(this.state.slots);
  }

  private recordUnknown(slot: Slot, attempt: Attempt, report: OutcomeReport, cause: string): void {
    const { id, runId, callId, tool, undo } = report.outcome;
    const named = { runId, callId, tool, brief: attempt.brief, untrusted: attempt.untrusted };
    const effect: EffectRecord = { ...named, doubt: cause, unknown: undo ? 'undo' : 'call', outcomeId: id };
    this.state.recorded = (this.state.recorded ?? 0) + 1;
    slot.unknown.push({ ...attempt, effect });
    this.toReport.push({
      ...report,
      outcome: { ...report.outcome, cause },
      reconcile: report.reconcile && { ...report.reconcile, action: attempt.action },
    });
  }

  /** The next action gets a new name, since the service would answer the old idempotency key with the old result. */
  private remove(slot: Slot, token: string): void {
    Object.assign(slot, {
      done: slot.done.filter((each) => each.token !== token),
      action: this.host.uuid(),
      repeats: 0,
    });
  }

  private changed(): void {
    this.toWake.push(...this.state.watching.splice(0));
    this.renew();
  }

  private renew(): void {
    this.state.expiresAt = this.host.now() + this.state.ttlMs;
  }
}
