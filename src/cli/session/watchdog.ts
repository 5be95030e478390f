/** Says why a run does not move. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentClient, AgentRun } from '../../client';
import { threadWorkflowId } from '../../protocol';
import { explain } from '../exit';
import { flat } from '../render/format';
import { say } from '../render/terminal';
import { openRunOf } from './queues';

const EVERY_MS = 3_000;
const WORKFLOW_QUEUE = 1;
const VERSIONED = 2;

const describeQueue = ({ temporal }: AgentClient, name: string) =>
  temporal.workflowService.describeTaskQueue({
    namespace: temporal.options.namespace,
    taskQueue: { name },
    taskQueueType: WORKFLOW_QUEUE,
    reportStats: true,
  });

type Queue = Awaited<ReturnType<typeof describeQueue>>;

export const hasWorker = async (client: AgentClient, name: string): Promise<boolean> =>
  isServed(await describeQueue(client, name));

function isServed({ pollers, stats }: Queue): boolean {
  // Temporal lists a dead worker for five minutes more, so an old task in the queue also means no worker.
  const oldestTaskMs = Number(stats?.approximateBacklogAge?.seconds ?? 0) * 1_000;
  return pollers.length > 0 && oldestTaskMs < EVERY_MS;
}

export const noWorker = (taskQueue: string): string => `No worker takes tasks from task queue "${taskQueue}".`;

type Version = { deploymentName?: string | null; buildId?: string | null } | null | undefined;

const nameOf = (version: Version): string =>
  version ? `build "${version.buildId}" of deployment "${version.deploymentName}"` : 'no deployment';

/** Says so if the queue has workers, and none of the version that Temporal gives its tasks to. */
function wrongVersion(taskQueue: string, { pollers, versioningInfo }: Queue): string | undefined {
  const current = nameOf(versioningInfo?.currentDeploymentVersion);
  const versions = new Set(
    pollers.map(({ deploymentOptions: own }) =>
      nameOf(Number(own?.workerVersioningMode) === VERSIONED ? own : undefined),
    ),
  );
  if (versions.size === 0 || versions.has(current) || versioningInfo?.rampingVersionPercentage) return undefined;
  return flat(
    `Task queue "${taskQueue}" gives its tasks to workers of ${current}, and has workers of ${[...versions].join(' and ')}. ` +
      'Start such a worker, or run `temporal worker deployment set-current-version`.',
  );
}

export async function requireWorker(client: AgentClient, taskQueue: string, agent: string): Promise<void> {
  const queue = await describeQueue(client, taskQueue);
  if (isServed(queue)) return;
  const advice = `Start \`holdfast worker\`, or name the file of "${agent}" with --agents.`;
  throw new Error(wrongVersion(taskQueue, queue) ?? `${noWorker(taskQueue)} ${advice}`);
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
      .withDeadline(Date.now() + EVERY_MS * 2, () => causeOfStall(client, run, thread, last))
      .catch((error: unknown) => `Temporal does not answer; still trying. ${explain(error)}`);
    if (cause && cause !== last && !signal.aborted) say(cause, 'yellow');
    last = cause;
  }
}

async function causeOfStall(client: AgentClient, run: AgentRun, thread?: string, last?: string) {
  const { taskQueue, state } = await run.describe();
  const queue = await describeQueue(client, taskQueue);
  const ofVersion = wrongVersion(taskQueue, queue);
  if (ofVersion) return ofVersion;
  if (!isServed(queue)) return `${noWorker(taskQueue)} The run waits for \`holdfast worker\`.`;
  const stalled = await run.whyStalled();
  if (stalled) return flat(stalled);
  if (state !== 'queued' || thread === undefined) return undefined;
  const threadQueue = (await client.temporal.workflow.getHandle(threadWorkflowId(thread)).describe()).taskQueue;
  if (!(await hasWorker(client, threadQueue)))
    return `${noWorker(threadQueue)} Thread "${thread}" began there, so the run waits. Start a worker on it, or use another thread.`;
  const behind = `The run waits for an earlier run of thread "${thread}". Find it with \`holdfast list\`, then resume or cancel it.`;
  // Finding that run reads the thread's history, so it is not done again.
  if (last === behind) return behind;
  const first = await openRunOf(client, thread);
  return first && first.id !== run.id ? behind : undefined;
}
