/** A page of a thread's runs. The thread's history knows of a run at once, and needs no search attribute or worker. */
import { THREAD_KEY } from '../../protocol';
import { describedAs, type RunSummary } from '../listing';
import { inParallel } from '../parallel';
import { ignoreNotFound, type Server } from '../transport/server';
import { joinedNewestFirst, queueOf } from './recent';
import { runsAmong } from './runs';
import { decoded } from './state';

export interface ThreadRunsOptions {
  /** Default: 50. */
  limit?: number;
  /** The id of the last run of the page before. Only older runs are given, and none if the thread never had that one. */
  before?: string;
  /** Only the runs that have the turn or wait for it. */
  open?: boolean;
}

/** Retention removes the oldest runs first. So after this many that are gone, older ones are not looked up. */
const MAX_GONE_IN_A_ROW = 20;

export async function latestRuns(
  server: Server,
  thread: string,
  { limit, before, open }: ThreadRunsOptions & { limit: number },
): Promise<RunSummary[]> {
  const all = open ? (await queueOf(server, thread)).queue.reverse() : joinedNewestFirst(server, thread);
  const runs: RunSummary[] = [];
  const batch: string[] = [];
  let goneInARow = 0;
  async function describeBatch(): Promise<void> {
    for (const run of await inParallel(batch.splice(0), (id) => summaryIfOn(server, thread, id))) {
      goneInARow = run ? 0 : goneInARow + 1;
      if (run && !(open && run.endedAt)) runs.push(run);
    }
  }

  let hasBegun = before === undefined;
  for await (const id of all) {
    if (hasBegun) batch.push(id);
    hasBegun ||= id === before;
    if (runs.length + batch.length < limit) continue;
    await describeBatch();
    if (runs.length === limit || (!open && goneInARow >= MAX_GONE_IN_A_ROW)) break;
  }
  await describeBatch();
  return runs;
}

/** The id may be junk, or in use by another run by now. */
async function summaryIfOn(server: Server, thread: string, id: string): Promise<RunSummary | undefined> {
  const run = await server.describe({ id }).catch(ignoreNotFound);
  if (!run) return undefined;
  // A sub-agent's memo names its caller's thread, and some runs have no memo. Their start has to be read.
  const isNoted =
    !run.info.parentExecution && (await decoded(server, run.info.memo?.fields?.[THREAD_KEY], id)) === thread;
  if (!isNoted && (await runsAmong(server, thread, [id], 'all')).length === 0) return undefined;
  const { executionId, ...summary } = await describedAs(server, run);
  return summary;
}
