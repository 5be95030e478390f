import { describeRun, type RunSummary } from '../listing';
import { ignoreNotFound, type Server } from '../transport/server';
import { allVisitorsOf, runsAmong } from './runs';

/** Newest first. It asks the thread, which knows of a run at once and needs no search attribute. */
export async function latestRuns(server: Server, thread: string, limit: number): Promise<RunSummary[]> {
  const chain = await allVisitorsOf(server, thread);
  const left = chain.flatMap((each) => each.left).slice(-limit);
  // A terminated run stays in the queue, so the order comes from the runs themselves.
  const runs = await runsAmong(server, thread, [...left, ...(chain.at(-1)?.queue ?? [])], 'all');
  const described = await Promise.all(runs.map(({ id }) => describeRun(server, id).catch(ignoreNotFound)));
  return described
    .filter((run) => run !== undefined)
    .map(({ executionId, ...run }) => run)
    .sort((a, b) => b.startedAt.getTime() - a.startedAt.getTime())
    .slice(0, limit);
}
