/** Finds why an open run makes no progress. */
import type { AgentClient } from '../client';
import { shortened } from './errors';
import type { RunDetails } from './types';

/** A worker that has room takes a task within milliseconds. */
const PICK_UP_SECONDS = 5;
/** The state of a task that no worker has started. */
const SCHEDULED = 1;

const describe = ({ temporal }: AgentClient, workflowId: string) =>
  temporal.workflowService.describeWorkflowExecution({
    namespace: temporal.options.namespace,
    execution: { workflowId },
  });

type Described = Awaited<ReturnType<typeof describe>>;

/** A worker's error can name its hosts and files, so it is given only `withDetail`. */
export async function progressOf(
  client: AgentClient,
  id: string,
  withDetail: boolean,
): Promise<Pick<RunDetails, 'executionId' | 'standstill'>> {
  const described = await describe(client, id);
  const { execution, closeTime } = described.workflowExecutionInfo!;
  const executionId = execution!.runId!;
  if (closeTime) return { executionId };
  const stall = await client.get(id).whyStalled();
  if (stall)
    return { executionId, standstill: { because: 'worker_fails', detail: withDetail ? shortened(stall) : undefined } };
  return { executionId, standstill: (await lacksWorker(client, described)) ? { because: 'no_worker' } : undefined };
}

/** Whether a task of the run, or of a sub-agent, is overdue. The pause before a further attempt does not count. */
async function lacksWorker(client: AgentClient, described: Described): Promise<boolean> {
  const { pendingWorkflowTask, pendingActivities, pendingChildren } = described;
  const isOverdue = [pendingWorkflowTask, ...pendingActivities.filter((each) => !each.nextAttemptScheduleTime)].some(
    (task) =>
      Number(task?.state) === SCHEDULED && Date.now() / 1_000 - Number(task?.scheduledTime?.seconds) > PICK_UP_SECONDS,
  );
  if (isOverdue) return true;
  // A sub-agent that is only just being started cannot be described yet.
  const children = await Promise.allSettled(
    pendingChildren.map(async ({ workflowId }) => lacksWorker(client, await describe(client, workflowId!))),
  );
  return children.some((each) => each.status === 'fulfilled' && each.value);
}
