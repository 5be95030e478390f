/** Lets the followers of a run in one client share what they ask of Temporal, so that many cost it as much as one. */
import type { CallOptions, Server } from '../transport/server';

interface Held {
  value: unknown;
  holders: number;
  stop: AbortController;
}

const heldBy = new WeakMap<Server, Map<string, Held>>();

export interface Share<Value> {
  value: Value;
  leave(): void;
}

/** `stopped` aborts when the last holder has left. After `withdraw()`, newcomers make a value of their own. */
type Make<Value> = (stopped: AbortSignal, withdraw: () => void) => Value;

/** Gives the value that others hold under `key`, or makes it. A holder whose signal aborts has left. */
export function share<Value>(server: Server, key: string, { signal }: CallOptions, make: Make<Value>): Share<Value> {
  signal?.throwIfAborted();
  const all = heldBy.get(server) ?? new Map<string, Held>();
  heldBy.set(server, all);
  const held = all.get(key) ?? { value: undefined, holders: 0, stop: new AbortController() };
  const withdraw = () => void (all.get(key) === held && all.delete(key));
  if (held.holders++ === 0) {
    all.set(key, held);
    held.value = make(held.stop.signal, withdraw);
  }

  let hasLeft = false;
  function leave(): void {
    if (hasLeft) return;
    hasLeft = true;
    signal?.removeEventListener('abort', leave);
    if (--held.holders > 0) return;
    withdraw();
    held.stop.abort();
  }
  signal?.addEventListener('abort', leave);
  return { value: held.value as Value, leave };
}

/** Shares one answer among all who wait for it at the same time. */
export async function askOnce<Answer>(
  server: Server,
  key: string,
  options: CallOptions,
  ask: Make<Promise<Answer>>,
): Promise<Answer> {
  const shared = share(server, key, options, ask);
  return unlessAborted(shared.value, options.signal).finally(() => shared.leave());
}

/** One holder stops waiting, and the work goes on for the others. */
export function unlessAborted<Value>(work: Promise<Value>, signal?: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal!.reason as Error);
    if (signal?.aborted) abort();
    signal?.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}
