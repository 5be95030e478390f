/** Tools work on the folder of whichever worker takes the call, so a command's worker must not take others' work. */
import { hostname } from 'node:os';
import path from 'node:path';
import type { AgentClient } from '../../client';
import { MEMO_KEY, type RunMemo, WORKFLOWS } from '../../protocol';
import { hash } from '../../text';
import type { Staff } from './staff';
import type { Temporal } from './temporal';

const PRIVATE = 'holdfast-folder-';
/** The embedded server moves with its folder, so its queues do not name the place. */
const EMBEDDED = `${PRIVATE}local-`;
const HERE = `${PRIVATE}${hash(`${hostname()} ${process.cwd()}`)}-`;
const LOOK_AT = 50;

export const privateQueue = ({ embedded }: Temporal, { file }: Staff): string =>
  (embedded ? EMBEDDED : HERE) + (file ? hash(path.relative('.', file)) : 'workspace');

export function ownerOf({ embedded }: Temporal, taskQueue: string): 'this folder' | 'another folder' | 'deployment' {
  if (!taskQueue.startsWith(PRIVATE)) return embedded ? 'this folder' : 'deployment';
  return taskQueue.startsWith(HERE) || (embedded && taskQueue.startsWith(EMBEDDED)) ? 'this folder' : 'another folder';
}

/** The newest of them, without their sub-agents. */
export async function openRuns(
  { temporal }: AgentClient,
  taskQueue: string,
): Promise<{ id: string; agent?: string }[]> {
  const open = `WorkflowType = '${WORKFLOWS.run}' AND ExecutionStatus = 'Running'`;
  const query = `${open} AND TaskQueue = ${JSON.stringify(taskQueue)}`;
  const runs = [];
  for await (const { workflowId: id, parentExecution, memo } of temporal.workflow.list({ query, pageSize: LOOK_AT })) {
    if (!parentExecution) runs.push({ id, agent: (memo?.[MEMO_KEY] as RunMemo | undefined)?.agent });
    if (runs.length === LOOK_AT) break;
  }
  return runs;
}
