import { randomUUID } from 'node:crypto';
import { check, duration } from '../agent/definition';
import {
  type Adjustment,
  type Duration,
  type KeyNews,
  type OutcomeReport,
  outcomeWorkflowId,
  type Settled,
  type Settlement,
  type SharedActivities,
  SIGNALS,
} from '../protocol';
import { Counter } from '../workflows/shared/counter';
import { Key } from '../workflows/shared/key';
import { noticesOf } from '../workflows/shared/notices';

/** Keys, quotas and budgets that several calls of `testRun` share, as the runs of one namespace do. */
export interface SharedState {
  /** Lets time pass, so that keys expire and windows move on. A run's own waits do not. */
  advance(time: Duration): void;
}

export const sharedState = (): SharedState => new MemoryShared();

/** The real keys and counters, with no workflows around them. */
export class MemoryShared implements SharedState {
  advancedMs = 0;
  private runs = 0;
  private readonly keys = new Map<string, Key>();
  private readonly counters = new Map<string, Counter>();
  private readonly outcomes = new Map<string, OutcomeReport>();
  private readonly settled: Settled[] = [];
  private readonly waiting: (() => void)[] = [];
  private readonly now = () => Date.now() + this.advancedMs;

  advance(time: Duration): void {
    this.advancedMs += check('time', duration, time);
  }

  nextRunId(): string {
    return ++this.runs === 1 ? 'test-run' : `test-run-${this.runs}`;
  }

  readonly activities: SharedActivities = {
    // The clock jumps over a wait, which would not give the holder any time.
    'holdfast.askKey': async ({ id, ...question }) => {
      const key = this.keys.get(id) ?? new Key({ now: this.now, uuid: randomUUID, has: () => true });
      this.keys.set(id, key);
      for (;;) {
        const answer = key.ask(question);
        if (answer.type !== 'busy') return answer;
        await new Promise<void>((resolve) => this.waiting.push(resolve));
      }
    },
    'holdfast.askCounter': ({ id, ...question }) => {
      const counter = this.counters.get(id) ?? new Counter(this.now);
      this.counters.set(id, counter);
      return Promise.resolve(counter.ask(question));
    },
    'holdfast.reportOutcome': (report) => {
      this.outcomes.set(outcomeWorkflowId(report.outcome.id), report);
      return Promise.resolve();
    },
    'holdfast.watchOutcomes': (ids) => Promise.resolve(this.settled.filter(({ id }) => ids.includes(id))),
  };

  signal(id: string, name: string, payload: unknown): void {
    if (name === SIGNALS.keyNews) this.keys.get(id)?.hear(payload as KeyNews);
    if (name === SIGNALS.settled) this.keys.get(id)?.settle(payload as Settled);
    if (name === SIGNALS.adjust) this.counters.get(id)?.adjust(payload as Adjustment);
    const report = name === SIGNALS.settle && this.outcomes.get(id);
    if (report) {
      const settlement = payload as Settlement;
      this.settled.push({ id: report.outcome.id, settlement });
      for (const notice of noticesOf(report, settlement)) this.signal(...notice);
    }
    for (const wake of this.waiting.splice(0)) wake();
  }
}
