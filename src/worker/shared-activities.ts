/** How a run reaches the workflows that it shares with others. */
import { activityInfo, cancellationSignal, getClient } from '@temporalio/activity';
import { type Client, WorkflowNotFoundError } from '@temporalio/client';
import { reportOutcome } from '../client/outcomes/report';
import {
  outcomeWorkflowId,
  type Question,
  type Settled,
  type Settlement,
  type SharedActivities,
  SIGNALS,
  WORKFLOWS,
} from '../protocol';
import { registeredAttributes } from './search-attributes';
import { Questions } from './shared-questions';

/** Each worker has one client. */
const questionsOf = new WeakMap<Client, Questions>();

/** An answer needs a worker, and one that is stopping gives none. So it waits only until the activity is cancelled. */
function ask<Answer>(type: string, id: string, question: Question): Promise<Answer> {
  const client = getClient();
  if (!questionsOf.has(client)) questionsOf.set(client, new Questions(client));
  return questionsOf.get(client)!.ask({ type, id }, question, cancellationSignal()) as Promise<Answer>;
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
