/** Server-sent events, within the limits on open streams. */
import type { Context } from 'hono';
import { type SSEMessage, streamSSE } from 'hono/streaming';
import { HttpError, toHttpError } from './errors';
import type { Options } from './options';

/** Proxies close a connection that is silent for 30 to 60 s. */
const KEEP_ALIVE_MS = 15_000;

export class EventStream {
  constructor(
    /** The signal aborts when the reader leaves or the stream's time is up. */
    readonly messages: (signal: AbortSignal) => AsyncIterable<SSEMessage>,
    /** The last message of a stream that has failed. */
    readonly failure: (error: HttpError) => SSEMessage,
    readonly headers: Record<string, string> = {},
  ) {}
}

export class Streams {
  private readonly byUser = new Map<string, number>();
  private total = 0;

  constructor(private readonly settings: Options) {}

  /** The place is taken before `begin` acts, so that a request that is refused has done nothing. */
  async open(context: Context, user: string, begin: () => Promise<EventStream | Response>): Promise<Response> {
    const { streams, streamsPerUser } = this.settings.limits;
    if (this.total >= streams || (this.byUser.get(user) ?? 0) >= streamsPerUser)
      throw new HttpError('too_many_streams', 'Too many streams are open. Close one, or try again later.');
    this.count(user, 1);
    const release = () => this.count(user, -1);
    const source = await begin().catch((error: unknown) => {
      release();
      throw error;
    });
    // Nobody reads the body of an answer to HEAD.
    if (source instanceof EventStream && context.req.method !== 'HEAD') return this.send(context, source, release);
    release();
    return source instanceof EventStream ? new Response(null) : source;
  }

  private count(user: string, change: number): void {
    const open = (this.byUser.get(user) ?? 0) + change;
    this.total += change;
    if (open > 0) this.byUser.set(user, open);
    else this.byUser.delete(user);
  }

  private send(context: Context, source: EventStream, release: () => void): Response {
    const { limits, onError } = this.settings;
    // Without the first, nginx holds events back.
    for (const [name, value] of Object.entries({ 'x-accel-buffering': 'no', ...source.headers }))
      context.header(name, value);
    const response = streamSSE(context, async (stream) => {
      const over = new AbortController();
      const { signal } = over;
      stream.onAbort(() => over.abort());
      // This also ends a write that waits for a reader who has stopped reading.
      signal.addEventListener('abort', () => stream.abort());
      const left = context.req.raw.signal;
      left.addEventListener('abort', () => over.abort());
      if (left.aborted) over.abort();
      const timeUp = setTimeout(() => over.abort(), limits.streamTime);
      const keepAlive = setInterval(() => void stream.write(':\n\n'), KEEP_ALIVE_MS);
      try {
        await stream.write(':\n\n');
        for await (const message of source.messages(signal)) await stream.writeSSE(message);
      } catch (error) {
        if (!signal.aborted) await stream.writeSSE(source.failure(toHttpError(error, onError)));
      } finally {
        clearTimeout(timeUp);
        clearInterval(keepAlive);
        release();
      }
    });
    // Express's `compression()` would hold events back until it has a block of them.
    response.headers.append('cache-control', 'no-transform');
    return response;
  }
}
