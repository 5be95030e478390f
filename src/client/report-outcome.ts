import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { MEMO_KEY, type OutcomeReport, outcomeWorkflowId, WORKFLOWS } from '../protocol';
import { codeSpan } from '../text';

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
