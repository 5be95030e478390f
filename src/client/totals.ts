/** What each of many runs has spent and what went wrong in it, for reports. */
import { causesOf, countModelCall, countToolFailure, type RunTotals, TOTALS_KEY } from '../protocol';
import { ownEventsOf } from './history/own-events';
import { type ListOptions, listRuns } from './list';
import type { RunSummary } from './listing';
import type { Description, Server } from './transport/server';

const inMemo = (server: Server, { memo, execution }: Description['info']) =>
  server.decode<RunTotals>(memo?.fields?.[TOTALS_KEY], execution!.workflowId!);

export async function totalsOf(server: Server, id: string): Promise<RunTotals> {
  return (await inMemo(server, (await server.describe({ id })).info)) ?? readTotals(server, id);
}

/** A run that is open, was terminated, had several executions or is of release 0.1 has no `totals`. Use `readTotals`. */
export const listWithTotals = (server: Server, taskQueue: string, options: ListOptions) =>
  listRuns(server, taskQueue, options, async (run, info) => ({
    ...run,
    totals: await inMemo(server, info),
  })) as AsyncGenerator<RunSummary & { totals?: RunTotals }>;

/** Counts from the run's history what the run would have put into its memo. */
export async function readTotals(server: Server, id: string): Promise<RunTotals> {
  const totals: RunTotals = { models: [], toolFailures: [] };
  let causes = {};
  for await (const event of ownEventsOf(server, id)) {
    if (event.type === 'tool' && event.status !== 'done')
      countToolFailure(totals, event.tool, event.kind ?? event.status);
    else if ((event.type === 'model' || event.type === 'model_cut_off') && event.usage)
      countModelCall(totals, event.model, event.usage);
    else if (event.type === 'end') causes = causesOf(event.ending);
    // Only the latest ending counts.
    else if (event.type === 'retried') causes = {};
  }
  return { ...causes, ...totals };
}
