/** Finds what a request with an `id` has done before, so that a repeat of it does not act again. */
import { DecisionError } from './errors';
import { eventsOf } from './history/events';
import { chainOf } from './history/executions';
import { historyEvents } from './history/pages';
import { type Execution, ignoreNotFound, type Server } from './transport/server';

/** In the memo of the execution that a retry began: the retry's `id`. */
export const RETRY_ID_KEY = 'holdfastRetryId';

export const cancelReason = (requestId: string): string => `Request ${requestId}`;

/** Throws the refusal that the decision met before, if it did. */
export async function wasDecidedBy(server: Server, id: string, requestId: string): Promise<boolean> {
  for await (const event of eventsOf(server, id, { follow: false })) {
    if (!('requestId' in event) || event.requestId !== requestId) continue;
    if (event.type === 'decision_ignored') throw new DecisionError(event.because, event.message);
    if (event.type === 'decision' || event.type === 'approved') return true;
  }
  return false;
}

export async function wasRetriedBy(server: Server, latest: Required<Execution>, requestId: string): Promise<boolean> {
  const { id } = latest;
  for (const executionId of (await chainOf(server, latest, {})).retries.values()) {
    const found = await server.describe({ id, executionId }).catch(ignoreNotFound);
    if ((await server.decode(found?.info.memo?.fields?.[RETRY_ID_KEY], id)) === requestId) return true;
  }
  return false;
}

/** A second cancel only matters to a run that has been retried since the first. */
export async function wasCancelledBy(server: Server, latest: Required<Execution>, requestId: string): Promise<boolean> {
  for (const executionId of (await chainOf(server, latest, {})).retries.keys()) {
    const found = await server.describe({ id: latest.id, executionId }).catch(ignoreNotFound);
    if (!found?.isCancelled) continue;
    for await (const event of historyEvents(server, found)) {
      if (event.workflowExecutionCancelRequestedEventAttributes?.cause === cancelReason(requestId)) return true;
    }
  }
  return false;
}
