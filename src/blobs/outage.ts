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
      await sleep(PAUSE_MS, undefined, { signal: until }).catch(() => Promise.reject(error));
    }
  }
}
