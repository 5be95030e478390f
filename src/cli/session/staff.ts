/** The worker that `run`, `resume` and `cancel` bring along. */
import type { Agent } from '../../agent/agent';
import { findAgentsFile, loadAgents } from './agents-file';
import { UsageError } from '../exit';
import type { Temporal } from './temporal';
import { workspaceAgent } from './workspace-agent';

export interface Staff {
  agents: Agent[];
  /** Absent for the built-in agent. */
  file?: string;
}

/** Then a model call or a read is given up, to be retried on `resume`. */
const DRAIN_MS = 500;

export function builtIn(name: string): Staff | undefined {
  const agent = workspaceAgent(name);
  return agent && { agents: [agent] };
}

export async function fromFile(named?: string): Promise<Staff | undefined> {
  const file = findAgentsFile(named);
  return file === undefined ? undefined : { file, agents: await loadAgents(file) };
}

export const serves = ({ agents }: Staff, agent?: string): boolean => agents.some(({ name }) => name === agent);

export function pick({ agents, file }: Staff, name?: string): string {
  const names = agents.map((agent) => agent.name);
  if (name === undefined ? names.length === 1 : names.includes(name)) return name ?? names[0]!;
  const problem = name === undefined ? `Choose an agent of ${file} with --agent.` : `No agent "${name}" in ${file}.`;
  throw new UsageError(`${problem} It has: ${names.join(', ')}.`);
}

/** Runs a worker for as long as `work` takes, then lets its writes in flight finish. */
export async function withWorker<Result>(
  { address }: Temporal,
  { agents, file }: Staff,
  taskQueue: string,
  work: () => Promise<Result>,
): Promise<Result> {
  const { createWorker } = await import('../../worker.js');
  const resolveAgent = file ? undefined : workspaceAgent;
  const options = {
    agents,
    resolveAgent,
    address,
    taskQueue,
    logLevel: 'ERROR',
    handleSignals: false,
    drainTime: DRAIN_MS,
  } as const;
  return (await createWorker(options)).runUntil(work);
}
