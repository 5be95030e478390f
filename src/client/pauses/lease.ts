/** What a worker knows of the pauses. It acts on a reading for a few seconds, and `pause` waits those out. */
import { covers, type PausableCall, type PauseAnswer } from '../../protocol';
import type { Server } from '../transport/server';
import { carryOver, detailsOf, type PauseLog, readLog } from './log';
import { pauseOf } from './store';

/** Counted from when a reading was asked for. Clients of other releases wait for this long, so it must never grow. */
export const LEASE_MS = 3_000;
const RENEW_MS = 1_000;
/** A worker that has had no use for its lease for this long lets it run out. */
const IDLE_MS = 60_000;

interface Reading {
  log: PauseLog;
  /** By `performance.now()`, which nobody can set back. */
  askedAt: number;
  /** By `Date.now()`, which also counts the time for which a machine was suspended. */
  askedAtDate: number;
}

const holds = ({ askedAt, askedAtDate }: Reading): boolean =>
  Math.max(performance.now() - askedAt, Date.now() - askedAtDate) < LEASE_MS;

export class PauseLease {
  private latest?: Reading;
  private next?: Promise<Reading>;
  private timer?: NodeJS.Timeout;
  private usedAt = 0;

  constructor(readonly server: Server) {}

  async check(call: PausableCall, heldAt?: number, scheduledAt?: number): Promise<PauseAnswer> {
    const began = performance.now();
    this.keepFresh();
    try {
      for (let reading = this.latest; ; reading = await this.renew()) {
        if (reading) {
          const answer = await answerOf(this.server, reading.log, call, heldAt ?? scheduledAt);
          // A call is told of a lift only once, so it must not be held, or let go, on a reading from before that.
          const needsNewReading = answer.type !== 'free' || heldAt !== undefined;
          if (holds(reading) && (!needsNewReading || reading.askedAt >= began)) return answer;
        }
        if (performance.now() - began > LEASE_MS) throw new Error('Temporal answered too slowly.');
      }
    } catch (error) {
      return { type: 'cannot_tell', cause: `The worker could not read the pauses: ${(error as Error).message}` };
    }
  }

  /** Renews the lease in the background, so that a side effect need not wait for a reading. */
  keepFresh(): void {
    this.usedAt = performance.now();
    if (this.timer) return;
    // The next check reports a failure that lasts.
    const renew = () => void this.renew().catch(() => {});
    this.timer = setInterval(() => (performance.now() - this.usedAt > IDLE_MS ? this.rest() : renew()), RENEW_MS);
    this.timer.unref();
    renew();
  }

  rest(): void {
    clearInterval(this.timer);
    this.timer = undefined;
  }

  private renew(): Promise<Reading> {
    return (this.next ??= this.read().finally(() => (this.next = undefined)));
  }

  private async read(): Promise<Reading> {
    const [askedAt, askedAtDate] = [performance.now(), Date.now()];
    const log = await readLog(this.server, this.latest?.log, { signal: AbortSignal.timeout(LEASE_MS) });
    // Someone has terminated the log, and retention would lift its pauses. The next reading tries again.
    if (log.execution?.isClosed && log.pauses.length > 0) carryOver(this.server, log).catch(() => {});
    return (this.latest = { log, askedAt, askedAtDate });
  }
}

async function answerOf(server: Server, log: PauseLog, call: PausableCall, since = Infinity): Promise<PauseAnswer> {
  try {
    for (const entry of log.rejections.filter(({ at }) => at > since)) {
      const { by, reason, ...scope } = await detailsOf(server, entry);
      if (covers(scope, call)) return { type: 'rejected', by, reason };
    }
    for (const entry of log.pauses) {
      const pause = await pauseOf(server, entry);
      if (covers(pause, call)) return { type: 'paused', pause, heldAt: log.at };
    }
    return { type: 'free' };
  } catch (error) {
    return { type: 'cannot_tell', cause: `The worker could not decode a pause: ${(error as Error).message}` };
  }
}
