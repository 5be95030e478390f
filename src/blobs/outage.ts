import { setTimeout as sleep } from 'node:timers/promises';
import { BlobError } from './errors';

const PAUSE_MS = 500;

export const isOutage = (error: unknown): boolean => error instanceof BlobError && error.code === 'unavailable';

/** Calls again for as long as the store is down. Once `until` aborts, it rejects with the last failure. */
export async function waitingOutOutage<Value>(call: () => Promise<Value>, until: AbortSignal): Promise<Value> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!isOutage(error)) throw error;
      const hasTime = await sleep(PAUSE_MS, true, { signal: until }).catch(() => false);
      if (!hasTime) throw error;
    }
  }
}
