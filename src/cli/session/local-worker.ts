/** The worker that `run`, `resume` and `cancel` start in their own process, and the agents that it serves. */
import type { Agent } from '../../agent/agent';
import { findAgentsFile, loadAgents } from './agents-file';
import { UsageError } from '../exit';
import type { Temporal } from './temporal';
import { workspaceAgent } from './workspace-agent';

export interface LocalAgents {
  agents: Agent[];
  /** Absent for the built-in agent. */
  file?: string;
}

/** How long Ctrl-C waits for a model call or a read. One that is given up is retried on `resume`. */
const DRAIN_MS = 500;
/** Streamed text travels with heartbeats, and a person is watching it. */
const HEARTBEAT_MS = 700;

export function builtInAgents(name: string): LocalAgents | undefined {
  const agent = workspaceAgent(name);
  return agent && { agents: [agent] };
}

export async function agentsFromFile(named?: string): Promise<LocalAgents | undefined> {
  const file = findAgentsFile(named);
  return file === undefined ? undefined : { file, agents: await loadAgents(file) };
}

export const serves = ({ agents }: LocalAgents, agent?: string): boolean => agents.some(({ name }) => name === agent);

export function pickAgent({ agents, file }: LocalAgents, name?: string): string {
  const names = agents.map((agent) => agent.name);
  if (name === undefined && names.length === 1) return names[0]!;
  if (name !== undefined && names.includes(name)) return name;
  const problem = name === undefined ? `Choose an agent of ${file} with --agent.` : `No agent "${name}" in ${file}.`;
  throw new UsageError(`${problem} It has: ${names.join(', ')}.`);
}

/** Runs a worker for as long as `work` takes, then lets its writes in flight finish. */
export async function withWorker<Result>(
  { address }: Temporal,
  { agents, file }: LocalAgents,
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
    heartbeatInterval: HEARTBEAT_MS,
  } as const;
  return (await createWorker(options)).runUntil(work);
}
