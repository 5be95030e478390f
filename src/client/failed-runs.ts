import { executions, isSubAgent, type RunSummary, skipForeign, summaryOf, wasTerminated, wasUndone } from './listing';
import { ignoreNotFound, type Server } from './transport/server';
import { tsToDate } from './transport/sdk-internals';

/** The runs whose latest ending is a failure at or after `since`, oldest first. No sub-agent, and none that was terminated or undone. */
export async function failedSince(server: Server, taskQueue: string, since: Date): Promise<RunSummary[]> {
  const seen = new Set<string>();
  const failed: RunSummary[] = [];
  for await (const info of executions(server, 'all')) {
    if (info.closeTime && tsToDate(info.closeTime) < since) break;
    const id = info.execution!.workflowId!;
    if (seen.has(id)) continue;
    seen.add(id);
    if (!info.closeTime || wasTerminated(info) || wasUndone(info)) continue;
    const summary = await summaryOf(server, info).catch(skipForeign(info, taskQueue));
    if (summary?.state !== 'failed') continue;
    // Retention may remove a run after it was listed.
    if ((await isSubAgent(server, info).catch(ignoreNotFound)) === false) failed.unshift(summary);
  }
  return failed;
}
