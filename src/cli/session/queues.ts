/**
 * Gives a command's worker a task queue of its own. A worker takes the calls of every run on its queue, and a tool works
 * in that worker's folder. So the queue must hold no run from another folder, and none that was left interrupted.
 */
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { AgentClient, AgentRun } from '../../client';
import { MEMO_KEY, type RunMemo, threadWorkflowId, WORKFLOWS } from '../../protocol';
import { hash } from '../../text';
import type { Temporal } from './temporal';

const PRIVATE = 'holdfast-folder-';
/** The embedded server moves with its folder, so the names of its queues hold no hash of the folder's path. */
const EMBEDDED = `${PRIVATE}local-`;
const HERE = `${PRIVATE}${hash(`${hostname()} ${process.cwd()}`)}-`;
const MAX_OPEN_RUNS = 50;

/** For one run, or for the runs of one thread, since a thread needs a worker on the queue where it began. */
export const privateQueue = ({ embedded }: Temporal, thread?: string): string =>
  (embedded ? EMBEDDED : HERE) + (thread === undefined ? randomBytes(8).toString('hex') : `thread-${hash(thread)}`);

export const isPrivate = (taskQueue: string): boolean => taskQueue.startsWith(PRIVATE);

/** Undefined if the thread has not begun. */
export async function queueOfThread({ temporal }: AgentClient, thread: string): Promise<string | undefined> {
  try {
    const { taskQueue, closeTime } = await temporal.workflow.getHandle(threadWorkflowId(thread)).describe();
    return closeTime ? undefined : taskQueue;
  } catch (error) {
    if ((error as Error).name === 'WorkflowNotFoundError') return undefined;
    throw error;
  }
}

/** The run that has the thread's turn, if any. */
export async function openRunOf(client: AgentClient, thread: string): Promise<AgentRun | undefined> {
  const { Server } = await import('../../client/transport/server.js');
  const { runsAmong } = await import('../../client/threads/runs.js');
  const { queueOf } = await import('../../client/threads/recent.js');
  const server = new Server(client.temporal);
  const [first] = await runsAmong(server, thread, (await queueOf(server, thread)).queue, 'open');
  return first && client.get(first.id);
}

export function ownerOf({ embedded }: Temporal, taskQueue: string): 'this folder' | 'another folder' | 'deployment' {
  if (!isPrivate(taskQueue)) return embedded ? 'this folder' : 'deployment';
  const isOurs = taskQueue.startsWith(HERE) || (embedded && taskQueue.startsWith(EMBEDDED));
  return isOurs ? 'this folder' : 'another folder';
}

/** The newest open runs of a task queue, without their sub-agents. */
export async function openRuns(
  { temporal }: AgentClient,
  taskQueue: string,
): Promise<{ id: string; agent?: string }[]> {
  const open = `WorkflowType = '${WORKFLOWS.run}' AND ExecutionStatus = 'Running'`;
  const query = `${open} AND TaskQueue = ${JSON.stringify(taskQueue)}`;
  const runs = [];
  for await (const { workflowId: id, parentExecution, memo } of temporal.workflow.list({
    query,
    pageSize: MAX_OPEN_RUNS,
  })) {
    if (!parentExecution) runs.push({ id, agent: (memo?.[MEMO_KEY] as RunMemo | undefined)?.agent });
    if (runs.length === MAX_OPEN_RUNS) break;
  }
  return runs;
}
