/** Polls a pending model activity for what history does not hold yet: its streamed text and its retries. */
import type { StreamProgress } from '../../protocol';
import type { AttemptFailure, ModelEvent } from '../event-types';
import type { EventBody } from './entries';
import type { OpenModelCall } from './event-reader';
import type { Feed, PendingCall } from './feed';
import { unlessAborted } from './share';

const FAST_MS = 100;
const SLOW_MS = 2_000;
/** The pause between polls, as a share of the time for which the call has given nothing new. */
const SHARE_OF_SILENCE = 0.2;

export class ReplyPoller {
  /** How long to wait before the next poll. It grows while the model writes nothing. */
  pauseMs = FAST_MS;
  private lastNewsAt = performance.now();
  private attempt = 1;
  private offset = 0;
  /** The end of the text given so far, up to `offset`. */
  private tail = '';
  private streamed = false;

  constructor(readonly modelCall: OpenModelCall) {}

  async poll(feed: Feed, signal: AbortSignal): Promise<EventBody[]> {
    // Another follower's answer will do, but never this one's last, even if its timer fires a little early.
    const pending = await unlessAborted(feed.pending(this.modelCall.activityId, this.pauseMs * 0.95), signal);
    const news = pending ? this.newsIn(pending) : [];
    if (news.length > 0) this.lastNewsAt = performance.now();
    this.pauseMs = Math.min(Math.max(FAST_MS, (performance.now() - this.lastNewsAt) * SHARE_OF_SILENCE), SLOW_MS);
    return news;
  }

  private newsIn({ attempt, failure, progress }: PendingCall): EventBody[] {
    const retry = this.retried(attempt, failure);
    // Temporal keeps the last heartbeat of a failed attempt until the next attempt sends one.
    return progress?.attempt === this.attempt ? [...retry, ...this.newText(progress)] : retry;
  }

  /** Returns the retries and the text that came between the last poll and the end of a streamed reply. */
  finish({ attempts, lastFailure, text }: Pick<ModelEvent, 'attempts' | 'lastFailure' | 'text'>): EventBody[] {
    if (!this.streamed) return [];
    const retry = this.retried(attempts, lastFailure);
    // Middleware may have changed the reply after it was streamed.
    const continuesStream = text.slice(this.offset - this.tail.length, this.offset) === this.tail;
    return continuesStream ? [...retry, ...this.newText({ offset: 0, text })] : retry;
  }

  private retried(attempt: number, failure?: AttemptFailure): EventBody[] {
    if (attempt <= this.attempt) return [];
    Object.assign(this, { attempt, offset: 0, tail: '' });
    const { step, model, purpose } = this.modelCall;
    return [{ type: 'retry', step, model, purpose, attempt, failure }];
  }

  private newText(progress: Pick<StreamProgress, 'offset' | 'text'>): EventBody[] {
    const offset = Math.max(this.offset, progress.offset);
    const text = progress.text.slice(offset - progress.offset);
    if (!text) return [];
    Object.assign(this, { offset: offset + text.length, tail: progress.text, streamed: true });
    return [{ type: 'text', step: this.modelCall.step, offset, text }];
  }
}
