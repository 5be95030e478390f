import { setTimeout as sleep } from 'node:timers/promises';
import { lock } from 'proper-lockfile';

// The default `onCompromised` throws from a timer, as it would after the machine has slept.
const OPTIONS = { realpath: false, stale: 5_000, update: 1_000, onCompromised: () => {} };

/** Runs `work` in one process at a time. A killed holder's lock lapses after five seconds. */
export async function withLock<T>(path: string, work: () => Promise<T>): Promise<T> {
  const unlock = await acquire(path);
  try {
    return await work();
  } finally {
    await unlock().catch(() => {});
  }
}

/** Retries only while the lock is held. The library's own retries would also hide a full disk or a read-only folder. */
async function acquire(path: string): Promise<() => Promise<void>> {
  for (;;) {
    try {
      return await lock(path, OPTIONS);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ELOCKED') throw error;
      await sleep(25);
    }
  }
}
