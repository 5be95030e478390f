import { WorkflowNotFoundError } from '@temporalio/client';
import { SIGNALS } from '../protocol';
import { isOpen } from './listing';
import { cancelReason, wasCancelledBy } from './repeats';
import { ignoreNotFound, type Server } from './transport/server';

export async function cancel(server: Server, id: string, options: { undo?: boolean; id?: string }): Promise<void> {
  const { undo, id: requestId } = options;
  const latest = await server.describe({ id });
  if (!isOpen(latest.info)) return;
  if (requestId !== undefined && (await wasCancelledBy(server, latest, requestId))) return;
  try {
    if (undo) await server.temporal.workflow.getHandle(id).signal(SIGNALS.undoOnCancel);
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return;
    throw error;
  }
  const request = { identity: server.temporal.options.identity, reason: requestId && cancelReason(requestId) };
  await server
    .callOn({ id }, (service, { namespace, execution }) =>
      service.requestCancelWorkflowExecution({ namespace, workflowExecution: execution, ...request }),
    )
    .catch(ignoreNotFound);
}
