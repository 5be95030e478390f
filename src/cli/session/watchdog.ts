/** Says why a run does not move. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentClient, AgentRun } from '../../client';
import { threadWorkflowId } from '../../protocol';
import { explain } from '../exit';
import { flat } from '../render/format';
import { say } from '../render/terminal';

const EVERY_MS = 3_000;
const WORKFLOW_QUEUE = 1;

export async function hasWorker({ temporal }: AgentClient, name: string): Promise<boolean> {
  const { pollers, stats } = await temporal.workflowService.describeTaskQueue({
    namespace: temporal.options.namespace,
    taskQueue: { name },
    taskQueueType: WORKFLOW_QUEUE,
    reportStats: true,
  });
  // Temporal lists a dead worker for five minutes more, so an old task in the queue also means no worker.
  const oldestTaskMs = Number(stats?.approximateBacklogAge?.seconds ?? 0) * 1_000;
  return pollers.length > 0 && oldestTaskMs < EVERY_MS;
}

export const noWorker = (taskQueue: string): string => `No worker takes tasks from task queue "${taskQueue}".`;

export async function requireWorker(client: AgentClient, taskQueue: string, agent: string): Promise<void> {
  if (await hasWorker(client, taskQueue)) return;
  throw new Error(`${noWorker(taskQueue)} Start \`holdfast worker\`, or name the file of "${agent}" with --agents.`);
}

export async function reportStalls(
  client: AgentClient,
  run: AgentRun,
  thread: string | undefined,
  signal: AbortSignal,
) {
  let last: string | undefined;
  while (await sleep(EVERY_MS, true, { signal }).catch(() => false)) {
    const cause = await client.temporal
      .withDeadline(Date.now() + EVERY_MS * 2, () => causeOfStall(client, run, thread))
      .catch((error: unknown) => `Temporal does not answer; still trying. ${explain(error)}`);
    if (cause && cause !== last && !signal.aborted) say(cause, 'yellow');
    last = cause;
  }
}

async function causeOfStall(client: AgentClient, run: AgentRun, thread?: string): Promise<string | undefined> {
  const { taskQueue, state } = await run.describe();
  if (!(await hasWorker(client, taskQueue))) return `${noWorker(taskQueue)} The run waits for \`holdfast worker\`.`;
  const stalled = await run.whyStalled();
  if (stalled) return flat(stalled);
  if (state !== 'queued' || thread === undefined) return undefined;
  const threadQueue = (await client.temporal.workflow.getHandle(threadWorkflowId(thread)).describe()).taskQueue;
  return (await hasWorker(client, threadQueue))
    ? `The run waits for an earlier run of thread "${thread}". Find it with \`holdfast list\`, then resume or cancel it.`
    : `${noWorker(threadQueue)} Thread "${thread}" began there, so the run waits. Start a worker on it, or use another thread.`;
}
