/** Lists, sets and lifts the pauses in the log. */
import { randomBytes } from 'node:crypto';
import { isSameScope, type Pause, type PauseScope, scopeInWords } from '../../protocol';
import type { Server } from '../transport/server';
import { append, type Details, detailsOf, type PauseEntry, type PauseLog, readLog } from './log';

/** All of them have to fit into one request when the log is copied. */
const MAX_PAUSES = 200;

export type PauseErrorCode = 'not_paused' | 'too_many';

/** A pause was not set or lifted. */
export class PauseError extends Error {
  override name = 'PauseError';

  constructor(
    readonly code: PauseErrorCode,
    message: string,
  ) {
    super(message);
  }
}

export function notPaused(scope: PauseScope, pauses: Pause[]): PauseError {
  const others = pauses.length > 0 ? `Paused: ${pauses.map(scopeInWords).join('; ')}.` : 'Nothing is paused.';
  return new PauseError('not_paused', `No pause has exactly this scope: ${scopeInWords(scope)}. ${others}`);
}

export const pauseOf = async (server: Server, entry: PauseEntry): Promise<Pause> => ({
  id: entry.id,
  ...(await detailsOf(server, entry)),
  at: new Date(entry.at).toISOString(),
});

const allIn = (server: Server, log: PauseLog) => Promise.all(log.pauses.map((entry) => pauseOf(server, entry)));

/** Two who pause one scope at the same moment both get into the log. The first stands for both. */
const distinct = (pauses: Pause[]): Pause[] =>
  pauses.filter((pause) => pauses.find((each) => isSameScope(each, pause)) === pause);

export const listPauses = async (server: Server): Promise<Pause[]> =>
  distinct(await allIn(server, await readLog(server)));

/** Gives the pause that this scope has already, if it has one. */
export async function setPause(server: Server, details: Details): Promise<Pause> {
  // A pause that was written with another key must not keep anyone from pausing.
  const findIn = async ({ pauses }: PauseLog) =>
    (await Promise.all(pauses.map((entry) => pauseOf(server, entry).catch(() => undefined)))).find(
      (pause) => pause && isSameScope(pause, details),
    );
  const before = await readLog(server);
  const existing = await findIn(before);
  if (existing) return existing;
  if (before.pauses.length >= MAX_PAUSES && !isSameScope(details, {})) {
    const message = `Nothing was paused: the namespace has its limit of ${MAX_PAUSES} pauses. Lift one, or pause everything.`;
    throw new PauseError('too_many', message);
  }
  const id = `pause-${randomBytes(8).toString('hex')}`;
  const ownIn = ({ pauses }: PauseLog) => pauses.find((each) => each.id === id);
  const after = await append(server, before, { head: { type: 'pause', id }, details }, (log) => Boolean(ownIn(log)));
  return (await findIn(after)) ?? pauseOf(server, ownIn(after)!);
}

/** `lifted` is empty if no pause has the scope of `details`. */
export async function liftPause(server: Server, details: Details, type: 'lift' | 'reject') {
  const before = await readLog(server);
  const all = await allIn(server, before);
  const lifted = all.filter((pause) => isSameScope(pause, details));
  if (lifted.length === 0) return { lifted, remaining: distinct(all) };
  const ids = lifted.map(({ id }) => id);
  const isDone = ({ pauses, rejections }: PauseLog) =>
    type === 'reject'
      ? rejections.some((each) => ids.every((id) => each.ids.includes(id)))
      : !pauses.some(({ id }) => ids.includes(id));
  const after = await append(server, before, { head: { type, ids }, details }, isDone);
  return { lifted: distinct(lifted), remaining: distinct(await allIn(server, after)) };
}
