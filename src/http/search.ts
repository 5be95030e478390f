/** Finds runs by their id or by words of their task. Temporal cannot search a memo, so the newest runs are read. */
import type { ListOptions, RunSummary } from '../client';
import { isId } from '../text';
import { subjectOf } from './access';
import { ignoreMissing } from './errors';
import type { Call } from './route';

/** Without case and accents. */
const folded = (text: string) => text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();

/** `found` is newest first. A run whose whole id is `text` is found however old it is. */
export async function searchRuns(
  { client, access, recent }: Pick<Call, 'client' | 'access' | 'recent'>,
  text: string,
  options: ListOptions,
) {
  const [listing, named] = await Promise.all([
    recent.list(client, options),
    isId(text) && options.thread === undefined ? client.get(text).describe().catch(ignoreMissing) : undefined,
  ]);
  const runs = await access.readable(listing.runs, subjectOf);
  const words = folded(text).split(/\s+/);
  const found: RunSummary[] = runs.filter(({ id, task }) => {
    const own = folded(`${id} ${task}`);
    return words.every((word) => own.includes(word));
  });
  const isNew = named && matches(named, options) && !found.some(({ id }) => id === named.id);
  if (isNew && (await access.may('read', subjectOf(named)))) {
    const older = found.findIndex(({ startedAt }) => startedAt < named.startedAt);
    found.splice(older < 0 ? found.length : older, 0, named);
  }
  const searched = { runs: runs.length, since: runs.at(-1)?.startedAt.toISOString(), partial: listing.partial };
  return { found, searched };
}

const matches = (run: RunSummary, { labels = {}, agent = run.agent, state = run.state, since }: ListOptions) =>
  Object.entries(labels).every(([name, value]) => run.labels?.[name] === value) &&
  agent === run.agent &&
  state === run.state &&
  !(since && run.startedAt < since);
