/** Asks a thread whether it has taken a start with some id. It knows also when retention has removed the run. */
import { WorkflowNotFoundError } from '@temporalio/client';
import { QUERIES, takerAmong, threadWorkflowId } from '../../protocol';
import { query } from '../transport/query';
import type { Server } from '../transport/server';
import { takenIdsOf } from './state';

/** A start needs no worker. If none answers in this time, the thread's history is read instead. */
const PATIENCE_MS = 1_000;

/** The id of the run that took it. A thread learns of a run's ids when that run ends. */
export async function takerOf(server: Server, thread: string, id: string): Promise<string | undefined> {
  const options = { args: [id], deadline: AbortSignal.timeout(PATIENCE_MS), noWorker: () => new Error('No worker.') };
  try {
    return (
      (await query<string | null>(server, { id: threadWorkflowId(thread) }, QUERIES.takerOf, options)) ?? undefined
    );
  } catch (error) {
    return error instanceof WorkflowNotFoundError ? undefined : takerAmong(await takenIdsOf(server, thread), id);
  }
}
