/** Asks a workflow a question, which takes a worker. */
import { isGrpcServiceError, ServiceError, WorkflowNotFoundError } from '@temporalio/client';
import type { Execution, Server } from './server';

/** `unreadable`: a worker took the query and could not replay the history. */
export type Queried<Answer> =
  { type: 'answer'; answer: Answer } | { type: 'no_worker' } | { type: 'unreadable'; cause: Error };

/** For a worker to replay a run and answer. */
const QUERY_MS = 20_000;

export async function query<Answer>(server: Server, whom: Execution, name: string): Promise<Queried<Answer>> {
  const handle = server.temporal.workflow.getHandle(whom.id, whom.executionId);
  const signal = AbortSignal.timeout(QUERY_MS);
  // Unwrapped, so that a restart of the server is known as one and waited out.
  const send = () =>
    handle.query<Answer>(name).catch((error: unknown) => {
      throw error instanceof ServiceError && isGrpcServiceError(error.cause) ? error.cause : error;
    });
  try {
    return { type: 'answer', answer: await server.call(send, { signal, wait: true }) };
  } catch (cause) {
    // What the server could not deliver says nothing of the history.
    if (cause instanceof WorkflowNotFoundError || isGrpcServiceError(cause)) throw cause;
    return cause === signal.reason ? { type: 'no_worker' } : { type: 'unreadable', cause: cause as Error };
  }
}
