import { z } from 'zod';
import { options } from '../agent/definition';
import { THREAD_KEY } from '../protocol';
import { readBookmark } from './bookmarks';
import { type RunFilter, runFilter } from './filter/filter';
import { matcherOf } from './filter/matcher';
import { byTime, type PageOptions, pageOptions } from './filter/page';
import { executionsWithIds, plainStartOf } from './filter/query';
import { closedAt, executions, hasContinued, type RunSummary, skipForeign, startOf, summaryOf } from './listing';
import { inParallel } from './parallel';
import { type Description, ignoreNotFound, type Server } from './transport/server';

type Info = Description['info'];
type Listed = { run: RunSummary; info: Info };
type Place = { id: string; startedAt: Date | string };

export interface ListOptions extends RunFilter, PageOptions<Place> {
  /** The earliest start. */
  since?: Date;
}

export const listOptions = options({
  since: z.date().optional(),
  ...runFilter,
  ...pageOptions({ startedAt: z.union([z.date(), z.iso.datetime()]) }),
});

/** An upper bound on the time between the end of an execution and the start of the one that continues it. */
const HANDOVER_MS = 60_000;

/** Temporal goes on listing a deleted run for up to this long after the run's end. */
const DELETING_MS = 120_000;

const CHECKED_AT_ONCE = 100;

const oldestFirst = byTime<Place>(({ startedAt }) => startedAt);

/** Adds to a run's summary from its entry in the listing. */
type Extend = (run: RunSummary, info: Info) => Promise<RunSummary>;

export async function* listRuns(
  server: Server,
  taskQueue: string,
  options: ListOptions,
  extend?: Extend,
): AsyncGenerator<RunSummary> {
  const { limit, after, ...which } = options;
  let count = 0;
  for await (const released of newestFirst(server, taskQueue, which, extend)) {
    const rest = released.filter(({ run }) => !after || oldestFirst(run, after) < 0);
    while (rest.length > 0) {
      for await (const run of stillCurrent(server, rest.splice(0, CHECKED_AT_ONCE), which)) {
        yield run;
        if (++count === limit) return;
      }
    }
  }
}

/** Temporal lists runs by end time, so each is held back until no run that is still to be listed can have started after it. */
async function* newestFirst(server: Server, taskQueue: string, { since, ...filter }: ListOptions, extend?: Extend) {
  const matches = await matcherOf(server, filter);
  const seen = new Set<string>();
  const held = new Map<string, Listed>();
  const earliest = since?.getTime() ?? 0;
  function releaseStartedSince(time: number): Listed[] {
    const due = [...held.values()].filter(({ run }) => run.startedAt.getTime() >= Math.max(time, earliest));
    for (const { run } of due) held.delete(run.id);
    return due.sort((a, b) => oldestFirst(b.run, a.run));
  }

  async function summaryIfMatching(info: Info): Promise<RunSummary | undefined> {
    // A query by state has left out the execution that continued this one, so the run is in another state.
    if (filter.state && hasContinued(info)) return undefined;
    const run = await summaryOf(server, info);
    return (await matches(run, info)) ? run : undefined;
  }

  let releasedTo = Infinity;
  for await (const info of executions(server, 'all', filter)) {
    // Every run that is still to be listed started before this time.
    const latestStart = info.closeTime ? closedAt(info) + HANDOVER_MS : Infinity;
    if (latestStart < earliest) break;
    // Releasing sorts all that is held, so do it only when that time has moved a good way.
    if (latestStart < releasedTo - HANDOVER_MS) {
      releasedTo = latestStart;
      yield releaseStartedSince(latestStart);
    }

    const id = info.execution!.workflowId!;
    // A run that continued as new started when its earliest execution did.
    const later = held.get(id);
    if (later && hasContinued(info)) later.run.startedAt = await startOf(server, info);
    if (seen.has(id)) continue;
    seen.add(id);
    const run = await summaryIfMatching(info).catch(ignoreNotFound).catch(skipForeign(info, taskQueue));
    if (run) held.set(id, { run: extend ? await extend(run, info) : run, info });
  }
  yield releaseStartedSince(0);
}

/** Leaves out the runs that are listed, but have gone on in another execution or were deleted. */
async function* stillCurrent(server: Server, listed: Listed[], { state }: RunFilter): AsyncGenerator<RunSummary> {
  const ended = listed.filter(({ info }) => info.closeTime);
  // A query by state leaves out a retry that has ended otherwise. Any other listing has it before the run's older executions.
  const latest = state ? await latestExecutions(server, ended) : undefined;
  const deletedAt = ended.some(mayBeDeleted) ? (await readBookmark(server, 'deleted-runs'))?.closedAt : undefined;
  for (const each of listed) {
    const { run, info } = each;
    const executionId = info.execution!.runId!;
    if ((latest?.get(run.id) ?? executionId) !== executionId) continue;
    const isInDoubt = mayBeDeleted(each) && deletedAt !== undefined && deletedAt >= closedAt(info);
    if (!isInDoubt || (await server.describe({ id: run.id }).catch(ignoreNotFound))) yield run;
  }
}

/** By run id. */
async function latestExecutions(server: Server, listed: Listed[]): Promise<Map<string, string>> {
  const ids = listed.map(({ run }) => run.id);
  const latest = new Map<string, string>();
  for await (const { execution } of executionsWithIds(server, ids.filter(plainStartOf)))
    if (!latest.has(execution!.workflowId!)) latest.set(execution!.workflowId!, execution!.runId!);
  await inParallel(
    ids.filter((id) => !plainStartOf(id)),
    async (id) => latest.set(id, (await server.describe({ id }).catch(ignoreNotFound))?.executionId ?? ''),
  );
  return latest;
}

/** `deleteThread` does not wait for Temporal. It leaves a bookmark, and the ids of the thread's runs stop leading to them. */
const mayBeDeleted = ({ info }: Listed): boolean =>
  Boolean(info.memo?.fields?.[THREAD_KEY] && info.closeTime) && Date.now() - closedAt(info) <= DELETING_MS;
