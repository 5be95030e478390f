import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import type { RunContext } from '../../protocol';
import { canonical } from '../../text';
import { Connection } from './connection';
import type { HeaderValues } from './headers';
import type { CheckedOptions } from './options';

export const MAX_SESSIONS = 100;
export const IDLE_MS = 10 * 60_000;

/**
 * The connections to one server. With a `headers` function each context has its own, since a server keeps state in a
 * session and two tenants may well send equal headers. Otherwise all runs share one, which stays open.
 */
export class Sessions {
  private readonly isPerContext: boolean;
  private readonly open: LRUCache<string, Connection>;

  constructor(private readonly options: CheckedOptions) {
    this.isPerContext = typeof options.headers === 'function';
    this.open = new LRUCache({
      max: MAX_SESSIONS,
      ...(this.isPerContext && { ttl: IDLE_MS, ttlAutopurge: true }),
      dispose: (connection) => connection.closeWhenIdle(),
    });
  }

  /** The connection stays open during `work`, even if it loses its place here. The listing has no `context`. */
  async use<Result>(
    context: RunContext | undefined,
    headers: HeaderValues,
    work: (connection: Connection) => Promise<Result>,
  ): Promise<Result> {
    const key = this.isPerContext && context ? canonical(context) : '';
    const known = this.open.get(key);
    // Other headers may stand for another account, which must not inherit the session.
    const fits = known?.usable && isDeepStrictEqual(known.headers, headers);
    const connection = fits ? known : new Connection(this.options, headers);
    this.open.set(key, connection);
    try {
      return await connection.hold(() => work(connection));
    } finally {
      if (this.open.peek(key) === connection) {
        // No run has a use for the listing's session. For the others, the idle time starts now.
        if (this.isPerContext && !context) this.open.delete(key);
        else this.open.set(key, connection);
      }
    }
  }

  async close(): Promise<void> {
    const closing = [...this.open.values()].map((connection) => connection.close());
    this.open.clear();
    await Promise.all(closing);
  }
}
