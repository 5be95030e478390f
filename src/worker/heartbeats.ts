/** When an attempt sends a heartbeat. Temporal Cloud bills each, and a cancel and streamed text both travel with them. */
import type { StreamProgress } from '../protocol';

export const DEFAULT_HEARTBEAT_MS = 2_000;
/** Half of the silence after which Temporal takes a model call or a read for lost. */
export const MAX_HEARTBEAT_MS = 5_000;
/** The share of the interval that lies between two heartbeats with new text. */
const STREAMING_SHARE = 0.15;
/** How much of a streamed text one heartbeat carries. */
const STREAM_WINDOW = 16_000;

/** With more attempts than this, a worker stretches the interval, so that heartbeats do not crowd out new work. */
const ATTEMPTS_AT_FULL_PACE = 100;

/** The interval of one worker's heartbeats. */
export class Pace {
  attempts = 0;

  constructor(private readonly baseMs: number) {}

  get intervalMs(): number {
    return Math.min(this.baseMs * Math.max(1, this.attempts / ATTEMPTS_AT_FULL_PACE), MAX_HEARTBEAT_MS);
  }
}

export class Heartbeats {
  private timer: NodeJS.Timeout;
  private sentAt = -Infinity;
  private unsent?: StreamProgress;
  private stopped = false;

  /** `details` go with each heartbeat until there is text to show. */
  constructor(
    private readonly send: (details: unknown) => void,
    private readonly pace: Pace,
    private details: unknown,
  ) {
    pace.attempts++;
    this.timer = setTimeout(() => this.beat(), pace.intervalMs);
  }

  /** Takes constant time, since it is called for every piece of a reply. */
  show(progress: StreamProgress): void {
    const isDueAlready = this.unsent !== undefined;
    this.unsent = progress;
    if (!isDueAlready) this.beatIn(this.sentAt + this.pace.intervalMs * STREAMING_SHARE - performance.now());
  }

  stop(): void {
    this.pace.attempts--;
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private beatIn(ms: number): void {
    clearTimeout(this.timer);
    if (!this.stopped) this.timer = setTimeout(() => this.beat(), Math.max(0, ms));
  }

  private beat(): void {
    if (this.unsent) this.details = endOf(this.unsent);
    this.unsent = undefined;
    this.sentAt = performance.now();
    this.send(this.details);
    this.beatIn(this.pace.intervalMs);
  }
}

function endOf(progress: StreamProgress): StreamProgress {
  const skipped = Math.max(0, progress.text.length - STREAM_WINDOW);
  return { ...progress, offset: progress.offset + skipped, text: progress.text.slice(skipped) };
}
