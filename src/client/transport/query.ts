/** Asks a workflow a question. A worker has to answer it, so the wait has a deadline. */
import { isGrpcServiceError, ServiceError, WorkflowNotFoundError } from '@temporalio/client';
import type { Execution, Server } from './server';

export interface QueryOptions {
  args?: unknown[];
  /** Default: 20 s, in which a worker can replay a long run. */
  deadline?: AbortSignal;
  /** The error to throw at the deadline. */
  noWorker: () => Error;
  /** The error to throw if a worker took the query and could not replay the history. Default: the worker's own. */
  unreadable?: (cause: Error) => Error;
}

const QUERY_MS = 20_000;
/** The deadline of a question whose answer the caller can do without. */
export const GLANCE_MS = 3_000;

export async function query<Answer>(
  server: Server,
  whom: Execution,
  name: string,
  { args = [], deadline = AbortSignal.timeout(QUERY_MS), noWorker, unreadable }: QueryOptions,
): Promise<Answer> {
  const handle = server.temporal.workflow.getHandle(whom.id, whom.executionId);
  // The SDK wraps gRPC's error. `server.call` needs the original to recognise a restart of the server and wait it out.
  const send = () =>
    handle.query<Answer, unknown[]>(name, ...args).catch((error: unknown) => {
      throw error instanceof ServiceError && isGrpcServiceError(error.cause) ? error.cause : error;
    });
  try {
    return await server.call(send, { signal: deadline, wait: true });
  } catch (cause) {
    if (cause === deadline.reason) throw noWorker();
    const reachedNoWorker = cause instanceof WorkflowNotFoundError || isGrpcServiceError(cause);
    throw unreadable && !reachedNoWorker ? unreadable(cause as Error) : cause;
  }
}
