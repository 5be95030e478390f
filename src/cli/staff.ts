/** The worker that `run`, `resume` and `cancel` bring along: its agents and its task queue. */
import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import type { Agent } from '../agent/agent';
import type { AgentClient } from '../client';
import { WORKFLOWS } from '../protocol';
import { findAgentsFile, loadAgents } from './agents-file';
import { UsageError } from './exit';
import { brief } from './format';
import type { Temporal } from './temporal';
import { say } from './terminal';
import { workspaceAgent } from './workspace-agent';

export interface Staff {
  agents: Agent[];
  /** Absent for the built-in agent. */
  file?: string;
}

const PRIVATE = 'holdfast-folder-';

export function builtIn(name: string): Staff | undefined {
  const agent = workspaceAgent(name);
  return agent && { agents: [agent] };
}

export async function fromFile(named?: string): Promise<Staff | undefined> {
  const file = findAgentsFile(named);
  return file === undefined ? undefined : { file, agents: await loadAgents(file) };
}

export function pick({ agents, file }: Staff, name?: string): string {
  const names = agents.map((agent) => agent.name);
  if (name === undefined ? names.length === 1 : names.includes(name)) return name ?? names[0]!;
  const problem = name === undefined ? `Choose an agent of ${file} with --agent.` : `No agent "${name}" in ${file}.`;
  throw new UsageError(`${problem} It has: ${names.join(', ')}.`);
}

/** A queue that no other folder polls, since tools work on the folder of whichever worker takes the call. */
export function privateQueue({ embedded }: Temporal, { file }: Staff): string {
  const place = embedded
    ? ''
    : `-${createHash('sha256').update(`${hostname()} ${process.cwd()}`).digest('hex').slice(0, 12)}`;
  return `${PRIVATE}${file ? 'agents' : 'workspace'}${place}`;
}

export const isPrivate = (taskQueue: string): boolean => taskQueue.startsWith(PRIVATE);

/** Runs a worker for as long as `work` takes, then lets its writes in flight finish. */
export async function withWorker<Result>(
  { address }: Temporal,
  { agents, file }: Staff,
  taskQueue: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const { createWorker } = await import('../worker.js');
  const resolveAgent = file ? undefined : workspaceAgent;
  const options = { agents, resolveAgent, address, taskQueue, logLevel: 'ERROR', handleSignals: false } as const;
  return (await createWorker(options)).runUntil(work);
}

/** A worker serves its whole queue, which may surprise someone who left a run interrupted. */
export async function mentionOthers({ temporal }: AgentClient, taskQueue: string, runId: string): Promise<void> {
  const query = `WorkflowType = '${WORKFLOWS.run}' AND ExecutionStatus = 'Running' AND TaskQueue = ${JSON.stringify(taskQueue)}`;
  const ids = [];
  for await (const { workflowId, parentExecution } of temporal.workflow.list({ query, pageSize: 20 })) {
    if (workflowId !== runId && !parentExecution && ids.push(workflowId) === 10) break;
  }
  if (ids.length > 0)
    say(`Other open runs here go on too while this command runs: ${brief(ids.join(', '), 200)}`, 'yellow');
}
