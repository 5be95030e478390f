import { z } from 'zod';
import { options } from '../agent/definition';
import { THREAD_KEY } from '../protocol';
import { type RunFilter, runFilter } from './filter/filter';
import { matcherOf } from './filter/matcher';
import { byTime, type PageOptions, pageOptions } from './filter/page';
import { describeRun, executions, hasContinued, type RunSummary, skipForeign, startOf, summaryOf } from './listing';
import { type Description, ignoreNotFound, type Server } from './transport/server';
import { tsToDate } from './transport/sdk-internals';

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

const oldestFirst = byTime<Place>(({ startedAt }) => startedAt);

/** Adds to a run's summary from its entry in the listing. */
type Extend = (run: RunSummary, info: Description['info']) => Promise<RunSummary>;

export async function* listRuns(
  server: Server,
  taskQueue: string,
  options: ListOptions,
  extend?: Extend,
): AsyncGenerator<RunSummary> {
  const { limit, after, ...which } = options;
  let count = 0;
  for await (const run of newestFirst(server, taskQueue, which, extend)) {
    if (after && oldestFirst(run, after) >= 0) continue;
    yield run;
    if (++count === limit) return;
  }
}

/** Temporal lists runs by end time, so each is held back until no run that is still to be listed can have started after it. */
async function* newestFirst(server: Server, taskQueue: string, { since, ...filter }: ListOptions, extend?: Extend) {
  const matches = await matcherOf(server, filter);
  const seen = new Set<string>();
  const held = new Map<string, RunSummary>();
  const earliest = since?.getTime() ?? 0;
  function releaseStartedSince(time: number): RunSummary[] {
    const runs = [...held.values()].filter(({ startedAt }) => startedAt.getTime() >= Math.max(time, earliest));
    for (const { id } of runs) held.delete(id);
    return runs.sort((a, b) => oldestFirst(b, a));
  }

  async function summaryIfMatching(info: Description['info']): Promise<RunSummary | undefined> {
    const listed = await summaryOf(server, info);
    if (!(await matches(listed, info))) return undefined;
    if (!filter.state) return (await isDeleted(server, info)) ? undefined : listed;
    // The query has left out the run's other executions: the one that began it, and any that has retried it.
    const { executionId, ...latest } = await describeRun(server, listed.id);
    return latest.state === filter.state ? latest : undefined;
  }

  let releasedTo = Infinity;
  for await (const info of executions(server, 'all', filter)) {
    // Every run that is still to be listed started before this time.
    const latestStart = info.closeTime ? tsToDate(info.closeTime).getTime() + HANDOVER_MS : Infinity;
    if (latestStart < earliest) break;
    // Releasing sorts all that is held, so do it only when that time has moved a good way.
    if (latestStart < releasedTo - HANDOVER_MS) {
      releasedTo = latestStart;
      yield* releaseStartedSince(latestStart);
    }

    const id = info.execution!.workflowId!;
    // A run that continued as new started when its earliest execution did.
    const later = held.get(id);
    if (later && hasContinued(info)) later.startedAt = await startOf(server, info);
    if (seen.has(id)) continue;
    seen.add(id);
    const summary = await summaryIfMatching(info).catch(ignoreNotFound).catch(skipForeign(info, taskQueue));
    if (summary) held.set(id, extend ? await extend(summary, info) : summary);
  }
  yield* releaseStartedSince(0);
}

/** `deleteThread` does not wait for Temporal, but the ids of the thread's runs stop leading to them at once. */
async function isDeleted(server: Server, { execution, closeTime, memo }: Description['info']): Promise<boolean> {
  if (!memo?.fields?.[THREAD_KEY] || !closeTime || Date.now() - tsToDate(closeTime).getTime() > DELETING_MS)
    return false;
  return !(await server.describe({ id: execution!.workflowId! }).catch(ignoreNotFound));
}
