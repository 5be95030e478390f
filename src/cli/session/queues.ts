/**
 * Gives a command's worker a task queue of its own. A tool works in the folder of the worker that takes its call, so
 * that worker must not take the calls of runs from other folders.
 */
import { hostname } from 'node:os';
import path from 'node:path';
import type { AgentClient } from '../../client';
import { MEMO_KEY, type RunMemo, WORKFLOWS } from '../../protocol';
import { hash } from '../../text';
import type { LocalAgents } from './local-worker';
import type { Temporal } from './temporal';

const PRIVATE = 'holdfast-folder-';
/** The embedded server moves with its folder, so the names of its queues hold no hash of the folder's path. */
const EMBEDDED = `${PRIVATE}local-`;
const HERE = `${PRIVATE}${hash(`${hostname()} ${process.cwd()}`)}-`;
const MAX_OPEN_RUNS = 50;

export const privateQueue = ({ embedded }: Temporal, { file }: LocalAgents): string =>
  (embedded ? EMBEDDED : HERE) + (file ? hash(path.relative('.', file)) : 'workspace');

export function ownerOf({ embedded }: Temporal, taskQueue: string): 'this folder' | 'another folder' | 'deployment' {
  if (!taskQueue.startsWith(PRIVATE)) return embedded ? 'this folder' : 'deployment';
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
