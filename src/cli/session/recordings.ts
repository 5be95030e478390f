/** Fetches the recordings of the runs that a command names or filters for. */
import pLimit from 'p-limit';
import type { AgentClient, Recording } from '../../client';
import { explain, UsageError } from '../exit';
import { type FilterFlags, filterOf } from '../filter-flags';
import { count } from '../render/format';
import { say } from '../render/terminal';
import { completeRunId } from './ids';
import { mentionRetention } from './retention';
import { isSubAgent } from './sub-agent';
import { withRuns } from './temporal';

export interface RecordingFlags extends FilterFlags {
  since?: Date;
  limit?: number;
}

/** In the order of the ids, or newest first. A run that cannot be read does not keep the others from being read. */
export interface Fetched<Value> {
  fetched: Value[];
  failed: { runId: string; message: string }[];
}

const PARALLEL_READS = 8;
const PROGRESS_MS = 2_000;
/** A sub-agent's id is its caller's, a slash and a call's. */
const ENDS_WITH_CALL = /\/\d+\.\d+$/;

export const hasFilters = (flags: RecordingFlags): boolean =>
  Object.values({ ...filterOf(flags), since: flags.since, limit: flags.limit }).some((each) => each !== undefined);

export const fetchRecordings = (ids: string[], flags: RecordingFlags): Promise<Fetched<Recording>> =>
  mapRecordings(ids, flags, (recording) => recording);

/** Gives each recording to `use` as it comes, so that memory does not grow with their number. */
export async function mapRecordings<Value>(
  ids: string[],
  flags: RecordingFlags,
  use: (recording: Recording) => Value | Promise<Value>,
): Promise<Fetched<Value>> {
  const hasFilter = hasFilters(flags);
  if (ids.length > 0 && hasFilter) throw new UsageError('Name runs or give filters, not both.');
  if (ids.length === 0 && !hasFilter) throw new UsageError('Name a run, or give a filter such as --since 7d.');

  return withRuns(async (client) => {
    const inTurn = pLimit(PARALLEL_READS);
    let [found, read] = [0, 0];
    const progress = setInterval(() => say(`Read ${read} of ${count(found, 'run')}.`, 'dim'), PROGRESS_MS);
    async function fetchOne(runId: string): Promise<Fetched<Value>> {
      try {
        return { fetched: [await use(await client.get(runId).recording())], failed: [] };
      } catch (error) {
        return { fetched: [], failed: [{ runId, message: explain(error) }] };
      } finally {
        read++;
      }
    }
    try {
      const reading: Promise<Fetched<Value>>[] = [];
      for await (const id of hasFilter ? matching(client, flags) : await named(client, ids))
        found = reading.push(inTurn(fetchOne, id));
      if (found === 0) throw new Error('No run matches these filters. A sub-agent counts as part of its caller.');
      const all = await Promise.all(reading);
      return { fetched: all.flatMap(({ fetched }) => fetched), failed: all.flatMap(({ failed }) => failed) };
    } finally {
      clearInterval(progress);
    }
  });
}

async function named(client: AgentClient, given: string[]): Promise<Set<string>> {
  const inTurn = pLimit(PARALLEL_READS);
  const ids = new Set(await Promise.all(given.map((id) => inTurn(completeRunId, client, id))));
  for (const id of ids) {
    if (ENDS_WITH_CALL.test(id) && (await isSubAgent(client, id)))
      throw new UsageError(
        `${id} is a sub-agent, and is recorded with its caller. Name ${id.replace(ENDS_WITH_CALL, '')}.`,
      );
  }
  return ids;
}

async function* matching(client: AgentClient, flags: RecordingFlags): AsyncGenerator<string> {
  let left = flags.limit ?? Infinity;
  await mentionRetention(client, flags.since);
  for await (const { id, parentId } of client.list({ ...filterOf(flags), since: flags.since })) {
    if (parentId !== undefined && id.replace(ENDS_WITH_CALL, '') === parentId) continue;
    if (left-- === 0) return;
    yield id;
  }
}
