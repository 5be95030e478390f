import { WorkflowNotFoundError } from '@temporalio/client';
import { SIGNALS } from '../protocol';
import { UndoError } from './errors';
import { endingOf } from './history/executions';
import { isOpen } from './listing';
import { cancelReason, wasCancelledBy } from './repeats';
import { type Description, ignoreNotFound, type Server } from './transport/server';

interface CancelOptions {
  undo?: boolean;
  id?: string;
  by?: string;
}

export async function cancel(server: Server, id: string, { undo, id: requestId, by }: CancelOptions): Promise<void> {
  const latest = await server.describe({ id });
  if (requestId !== undefined && (await wasCancelledBy(server, latest, requestId))) return;
  if (!isOpen(latest.info)) return undo ? refuseUnlessUndone(server, latest) : undefined;
  try {
    const handle = server.temporal.workflow.getHandle(id);
    // A cancel's own reason is not encrypted, so the name goes into a signal.
    if (by) await handle.signal(SIGNALS.cancelledBy, by);
    if (undo) await handle.signal(SIGNALS.undoOnCancel);
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undo ? refuseUnlessUndone(server, latest) : undefined;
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
