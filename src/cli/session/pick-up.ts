import type { AgentClient, RunSummary } from '../../client';
import { UsageError } from '../exit';
import { requireSetUp } from './choose-agent';
import { agentsFromFile, builtInAgents, type LocalAgents, pickAgent } from './local-worker';
import { ownerOf } from './queues';
import type { Temporal } from './temporal';
import { requireWorker } from './watchdog';

export interface WorkerFlags {
  agents?: string;
  worker?: boolean;
}

/** What this process has to serve to carry a run on. Undefined if the run has workers elsewhere. */
export async function agentsToPickUp(
  client: AgentClient,
  temporal: Temporal,
  { id, agent, taskQueue }: RunSummary,
  { agents, worker }: WorkerFlags,
): Promise<LocalAgents | undefined> {
  const localAgents = worker === false ? undefined : (builtInAgents(agent) ?? (await agentsFromFile(agents)));
  if (localAgents && ownerOf(temporal, taskQueue) === 'another folder') {
    throw new UsageError(`Run "${id}" works in another folder or on another machine. Pick it up there.`);
  }
  if (localAgents?.file) pickAgent(localAgents, agent);
  else if (localAgents) await requireSetUp(agent);
  else await requireWorker(client, taskQueue, agent);
  return localAgents;
}
