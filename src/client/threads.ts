import type { Client } from '@temporalio/client';
import { SIGNALS, threadWorkflowId, WORKFLOWS } from '../protocol';
import { ignoreNotFound, type Server } from './transport/server';

/** Puts a run into the thread's queue. */
export async function joinThread(client: Client, thread: string, runId: string, taskQueue: string): Promise<void> {
  await client.workflow.signalWithStart(WORKFLOWS.thread, {
    workflowId: threadWorkflowId(thread),
    taskQueue,
    signal: SIGNALS.join,
    signalArgs: [runId],
  });
}

/** Deletes the thread's workflow with all its earlier executions. It decodes nothing, so it needs no key. */
export async function deleteThread(server: Server, thread: string): Promise<boolean> {
  const id = threadWorkflowId(thread);
  // Deleting takes effect a moment later. Terminating first makes the next run start afresh.
  await server
    .callOn({ id }, (service, { namespace, execution }) =>
      service.terminateWorkflowExecution({
        namespace,
        workflowExecution: execution,
        reason: 'The thread was deleted.',
      }),
    )
    .catch(ignoreNotFound);

  let executionId: string | undefined;
  do {
    const page = await server
      .callOn({ id, executionId }, (service, target) =>
        service.getWorkflowExecutionHistory({ ...target, maximumPageSize: 1 }),
      )
      .catch(ignoreNotFound);
    const started = page?.history?.events?.[0]?.workflowExecutionStartedEventAttributes;
    if (!started) return executionId !== undefined;
    await server
      .callOn(
        { id, executionId: executionId ?? started.originalExecutionRunId! },
        (service, { namespace, execution }) =>
          service.deleteWorkflowExecution({ namespace, workflowExecution: execution }),
      )
      .catch(ignoreNotFound);
    executionId = started.continuedExecutionRunId || undefined;
  } while (executionId);
  return true;
}
