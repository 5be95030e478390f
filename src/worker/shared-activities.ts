/** How a run reaches the workflows that it shares with others. */
import { activityInfo, cancelled, getClient } from '@temporalio/activity';
import { WithStartWorkflowOperation, WorkflowNotFoundError } from '@temporalio/client';
import { reportOutcome } from '../client/outcomes/report';
import {
  outcomeWorkflowId,
  SHARED_TASK_QUEUE,
  type Settled,
  type Settlement,
  type SharedActivities,
  SIGNALS,
  UPDATES,
  WORKFLOWS,
} from '../protocol';
import { registeredAttributes } from './search-attributes';

/** An answer needs a worker, and one that is stopping gives none. */
function ask<Answer>(workflowType: string, workflowId: string, question: unknown): Promise<Answer> {
  const startWorkflowOperation = new WithStartWorkflowOperation(workflowType, {
    workflowId,
    taskQueue: SHARED_TASK_QUEUE,
    workflowIdConflictPolicy: 'USE_EXISTING',
  });
  const answer = getClient().workflow.executeUpdateWithStart(UPDATES.ask, { args: [question], startWorkflowOperation });
  return Promise.race([answer as Promise<Answer>, cancelled()]);
}

async function watch(id: string): Promise<Settled[]> {
  const handle = getClient().workflow.getHandle(outcomeWorkflowId(id));
  try {
    await handle.signal(SIGNALS.watch, activityInfo().workflowExecution!.workflowId).catch(ignoreNotFound);
    const { status } = await handle.describe();
    return status.name === 'COMPLETED' ? [{ id, settlement: (await handle.result()) as Settlement }] : [];
  } catch (error) {
    ignoreNotFound(error);
    return [];
  }
}

function ignoreNotFound(error: unknown): void {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}

export const sharedActivities: SharedActivities = {
  async 'holdfast.askKey'({ id, ...question }) {
    const execution = activityInfo().workflowExecution!.runId;
    if (question.execution !== execution) return { type: 'reset', execution };
    return ask(WORKFLOWS.key, id, question);
  },
  'holdfast.askCounter': ({ id, ...question }) => ask(WORKFLOWS.counter, id, question),
  async 'holdfast.reportOutcome'(report) {
    const indexed = (await registeredAttributes(getClient())) === 'all';
    await reportOutcome(getClient(), report, { indexed });
  },
  'holdfast.watchOutcomes': async (ids) => (await Promise.all(ids.map(watch))).flat(),
};
