/** Lists unknown outcomes from the memos of their workflows, which needs no worker. */
import { MEMO_KEY, type OpenOutcome, WORKFLOWS } from '../../protocol';
import { candidates } from '../filter/query';
import { skipForeign } from '../listing';
import type { Server } from '../transport/server';
import type { TerminatedRuns } from './terminated';

export interface ListedOutcome extends OpenOutcome {
  /** Settling it takes a worker on this task queue. */
  taskQueue: string;
}

const OPEN = `WorkflowType = '${WORKFLOWS.outcome}' AND ExecutionStatus = 'Running'`;

export async function listOutcomes(
  server: Server,
  taskQueue: string,
  terminated: TerminatedRuns,
): Promise<ListedOutcome[]> {
  const outcomes = new Map((await terminated.fileAll()).map((outcome) => [outcome.id, outcome]));
  for await (const info of candidates(server, OPEN)) {
    const outcome = await server
      .decode<OpenOutcome>(info.memo?.fields?.[MEMO_KEY], info.execution!.workflowId!)
      .catch(skipForeign(info, taskQueue));
    if (outcome) outcomes.set(outcome.id, { ...outcome, taskQueue: info.taskQueue! });
  }
  return [...outcomes.values()].sort((a, b) => Date.parse(a.since) - Date.parse(b.since));
}
