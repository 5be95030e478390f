import type { Unsuccessful } from '../host/host';
import type { Owners } from '../run/run';
import { beginWait, endWait, pause, type Waiting } from './wait';

export interface Blocked {
  type: 'blocked';
  cause: string;
}

const DELAY_MS = { first: 2_000, max: 3_600_000 };

export const unreachable = (what: string, { message }: Unsuccessful): Blocked => ({
  type: 'blocked',
  cause: `Its ${what} cannot be reached. ${message}`,
});

/** Waits until it is worth asking again. `keyChanges` is the run's count from before it asked. */
export async function awaitShared(
  run: Waiting & Owners<'mailbox'>,
  { cause }: Blocked,
  keyChanges = run.waits.keyChanges,
): Promise<void> {
  const { host, waits, mailbox } = run;
  const hasChanged = () => waits.keyChanges !== keyChanges;
  if (hasChanged()) return;
  const delayMs = Math.min(DELAY_MS.first * 2 ** waits.timesBlocked++, DELAY_MS.max);
  const wait = await beginWait(run, { type: 'shared', cause }, delayMs);
  await pause(run, wait, () => hasChanged() || mailbox.isUrgent);
  const outcome = host.cancelled() ? 'dropped' : hasChanged() ? 'over' : mailbox.isUrgent ? 'woken' : 'timeout';
  await endWait(run, wait, outcome);
}
