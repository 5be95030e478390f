import { WorkflowNotFoundError } from '@temporalio/client';
import { SIGNALS } from '../protocol';
import { UndoError } from './errors';
import { endingOf } from './history/executions';
import { isOpen } from './listing';
import { cancelReason, wasCancelledBy } from './repeats';
import { type Description, ignoreNotFound, type Server } from './transport/server';

export async function cancel(server: Server, id: string, options: { undo?: boolean; id?: string }): Promise<void> {
  const { undo, id: requestId } = options;
  const latest = await server.describe({ id });
  if (requestId !== undefined && (await wasCancelledBy(server, latest, requestId))) return;
  if (!isOpen(latest.info)) return undo ? refuseUnlessUndone(server, latest) : undefined;
  try {
    if (undo) await server.temporal.workflow.getHandle(id).signal(SIGNALS.undoOnCancel);
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return refuseUnlessUndone(server, latest);
    throw error;
  }
  const request = { identity: server.temporal.options.identity, reason: requestId && cancelReason(requestId) };
  await server
    .callOn({ id }, (service, { namespace, execution }) =>
      service.requestCancelWorkflowExecution({ namespace, workflowExecution: execution, ...request }),
    )
    .catch(ignoreNotFound);
}

/** A second cancel with undo finds that the first has done its work. */
async function refuseUnlessUndone(server: Server, { id, executionId }: Description): Promise<void> {
  const { status, undo } = await endingOf(server, id, executionId);
  if (status !== 'cancelled' || !undo) throw new UndoError(id, 'ended');
}
