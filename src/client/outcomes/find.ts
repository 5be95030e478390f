import { MEMO_KEY, type OpenOutcome, type OutcomeReport, outcomeWorkflowId, type Settlement } from '../../protocol';
import { historyEvents } from '../history/pages';
import { outcomeIdsOf } from '../history/side-effects';
import { inParallel } from '../parallel';
import { type Description, ignoreGone, type Server } from '../transport/server';
import type { ListedOutcome } from './list';
import { describeOutcome } from './report';
import { settlementOf } from './settle';
import type { TerminatedRuns } from './terminated';

export interface FoundOutcome {
  outcome: ListedOutcome;
  /** Present once it is settled. */
  settlement?: Settlement;
  /** While it is open: whether its tool's `reconcile` can be asked about it. */
  canReconcile?: boolean;
}

/** It needs no worker. */
export async function findOutcome(
  server: Server,
  terminated: TerminatedRuns,
  id: string,
): Promise<FoundOutcome | undefined> {
  const info = await describeOutcome(server, id);
  if (info) return readOutcome(server, id, info);
  const unfiled = (await terminated.unfiled()).find(({ outcome }) => outcome.id === id);
  return unfiled && { outcome: unfiled.outcome };
}

/** Those of a run and its sub-agents that are filed, oldest first. */
export async function outcomesOfRun(server: Server, runId: string): Promise<FoundOutcome[]> {
  const found = await inParallel(await outcomeIdsOf(server, runId), async (id) => {
    const info = await describeOutcome(server, id);
    return info && readOutcome(server, id, info);
  });
  return found.filter((each) => each !== undefined);
}

async function canReconcile(server: Server, id: string): Promise<boolean> {
  const workflowId = outcomeWorkflowId(id);
  for await (const event of historyEvents(server, { id: workflowId }, { part: 'first' })) {
    const input = event.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
    return Boolean((await server.decode<OutcomeReport>(input, workflowId).catch(ignoreGone))?.reconcile);
  }
  return false;
}

async function readOutcome(server: Server, id: string, info: Description['info']): Promise<FoundOutcome | undefined> {
  const filed = (await server.decode<OpenOutcome>(info.memo?.fields?.[MEMO_KEY], outcomeWorkflowId(id)))!;
  const outcome = { ...filed, taskQueue: info.taskQueue! };
  if (!info.closeTime) return { outcome, canReconcile: await canReconcile(server, id) };
  const settlement = await settlementOf(server, id);
  return settlement && { outcome, settlement };
}
