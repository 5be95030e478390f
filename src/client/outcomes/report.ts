import { type Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { defineSearchAttributeKey } from '@temporalio/common';
import {
  MEMO_KEY,
  type OpenOutcome,
  SEARCH_ATTRIBUTES,
  termsOf,
  type OutcomeReport,
  outcomeWorkflowId,
  WORKFLOWS,
} from '../../protocol';
import { codeSpan } from '../../text';
import { labelTerms } from '../filter/label-terms';
import { type Description, ignoreNotFound, type Server } from '../transport/server';

/**
 * Starts the workflow that stays open until the outcome is settled. One that is settled is not opened again.
 * `indexed` needs a namespace that has all search attributes.
 */
export async function reportOutcome(client: Client, report: OutcomeReport, { indexed = false } = {}): Promise<void> {
  const { outcome, taskQueue } = report;
  try {
    await client.workflow.start(WORKFLOWS.outcome, {
      workflowId: outcomeWorkflowId(outcome.id),
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      taskQueue,
      args: [report],
      memo: { [MEMO_KEY]: outcome },
      typedSearchAttributes: indexed ? attributesOf(client, outcome) : undefined,
      staticSummary: codeSpan(`${outcome.tool} in ${outcome.runId}`),
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  }
}

function attributesOf(client: Client, outcome: OpenOutcome) {
  const terms = [...labelTerms(client, outcome.labels), ...termsOf({ thread: outcome.thread })];
  return [
    { key: defineSearchAttributeKey(SEARCH_ATTRIBUTES.agent, 'KEYWORD'), value: outcome.agent },
    ...(terms.length > 0
      ? [{ key: defineSearchAttributeKey(SEARCH_ATTRIBUTES.labels, 'KEYWORD_LIST'), value: terms }]
      : []),
  ];
}

/** Its workflow, open or closed. Undefined if it was never filed, or retention has removed it. */
export async function describeOutcome(server: Server, id: string): Promise<Description['info'] | undefined> {
  const reply = await server.describeWorkflow({ id: outcomeWorkflowId(id) }).catch(ignoreNotFound);
  return reply?.workflowExecutionInfo ?? undefined;
}
