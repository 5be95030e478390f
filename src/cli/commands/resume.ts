import { runInForeground } from '../session/foreground';
import { ownerOf } from '../session/queues';
import { builtInAgents, agentsFromFile, pickAgent, type LocalAgents } from '../session/local-worker';
import { UsageError } from '../exit';
import { withRuns } from '../session/temporal';
import { requireWorker } from '../session/watchdog';
import { requireEndpoint } from '../session/workspace-agent';

interface Flags {
  agents?: string;
  worker?: boolean;
  json?: boolean;
}

export const resume = (id: string, { agents, worker, json }: Flags): Promise<void> =>
  withRuns(async (client, temporal) => {
    const run = client.get(id);
    const { agent, taskQueue, endedAt } = await run.describe();
    let localAgents: LocalAgents | undefined;
    if (!endedAt && worker !== false) localAgents = builtInAgents(agent) ?? (await agentsFromFile(agents));

    if (localAgents && ownerOf(temporal, taskQueue) === 'another folder') {
      throw new UsageError(`Run "${id}" works in another folder or on another machine. Resume it there.`);
    }
    if (localAgents?.file) pickAgent(localAgents, agent);
    else if (localAgents) requireEndpoint();
    else if (!endedAt) await requireWorker(client, taskQueue, agent);
    await runInForeground({ temporal, client, agent, taskQueue, localAgents, json }, () => Promise.resolve(run));
  });
