import { MEMO_KEY, type OpenOutcome, outcomeWorkflowId, type Settlement } from '../../protocol';
import type { Server } from '../transport/server';
import type { ListedOutcome } from './list';
import { describeOutcome } from './report';
import { settlementOf } from './settle';
import type { TerminatedRuns } from './terminated';

export interface FoundOutcome {
  outcome: ListedOutcome;
  /** Present once it is settled. */
  settlement?: Settlement;
}

/** It needs no worker. */
export async function findOutcome(
  server: Server,
  terminated: TerminatedRuns,
  id: string,
): Promise<FoundOutcome | undefined> {
  const info = await describeOutcome(server, id);
  if (!info) {
    const unfiled = (await terminated.unfiled()).find(({ outcome }) => outcome.id === id);
    return unfiled && { outcome: unfiled.outcome };
  }
  const filed = (await server.decode<OpenOutcome>(info.memo?.fields?.[MEMO_KEY], outcomeWorkflowId(id)))!;
  const outcome = { ...filed, taskQueue: info.taskQueue! };
  if (!info.closeTime) return { outcome };
  const settlement = await settlementOf(server, id);
  return settlement && { outcome, settlement };
}
