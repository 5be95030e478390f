import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { MEMO_KEY, type OutcomeReport, outcomeWorkflowId, WORKFLOWS } from '../../protocol';
import { codeSpan } from '../../text';
import { type Description, ignoreNotFound, type Server } from '../transport/server';

/** Starts the workflow that stays open until the outcome is settled. One that is settled is not opened again. */
export async function reportOutcome(client: Client, report: OutcomeReport): Promise<void> {
  const { outcome, taskQueue } = report;
  try {
    await client.workflow.start(WORKFLOWS.outcome, {
      workflowId: outcomeWorkflowId(outcome.id),
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      taskQueue,
      args: [report],
      memo: { [MEMO_KEY]: outcome },
      staticSummary: codeSpan(`${outcome.tool} in ${outcome.runId}`),
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
}

/** Its workflow, open or closed. Undefined if it was never filed, or retention has removed it. */
export async function describeOutcome(server: Server, id: string): Promise<Description['info'] | undefined> {
  const reply = await server
    .callOn({ id: outcomeWorkflowId(id) }, (service, target) => service.describeWorkflowExecution(target))
    .catch(ignoreNotFound);
  return reply?.workflowExecutionInfo ?? undefined;
}
