/** What each of many runs has spent and what went wrong in it, for reports. */
import { causesOf, countModelCall, countToolFailure, type RunTotals, TOTALS_KEY } from '../protocol';
import { ownEventsOf } from './history/own-events';
import { type ListOptions, listRuns } from './list';
import type { RunSummary } from './listing';
import type { Server } from './transport/server';

/** A run that is open, was terminated, had several executions or is of release 0.1 has no `totals`. Use `readTotals`. */
export const listWithTotals = (server: Server, taskQueue: string, options: ListOptions) =>
  listRuns(server, taskQueue, options, async (run, { memo }) => {
    const totals = await server.decode<RunTotals>(memo?.fields?.[TOTALS_KEY], run.id);
    return { ...run, totals };
  }) as AsyncGenerator<RunSummary & { totals?: RunTotals }>;

/** The same totals, from the run's history. */
export async function readTotals(server: Server, id: string): Promise<RunTotals> {
  const totals: RunTotals = { models: [], toolFailures: [] };
  let causes = {};
  for await (const event of ownEventsOf(server, id)) {
    if (event.type === 'tool' && event.status !== 'done')
      countToolFailure(totals, event.tool, event.kind ?? event.status);
    else if ((event.type === 'model' || event.type === 'model_cut_off') && event.usage)
      countModelCall(totals, event.model, event.usage);
    else if (event.type === 'end') causes = causesOf(event.ending);
    // A run counts by how it stands now.
    else if (event.type === 'retried') causes = {};
  }
  return { ...causes, ...totals };
}
