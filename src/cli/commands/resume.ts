import { runInForeground } from '../session/foreground';
import { agentsToPickUp, type WorkerFlags } from '../session/pick-up';
import { withRuns } from '../session/temporal';

export const resume = (id: string, flags: WorkerFlags & { yes?: boolean; json?: boolean }): Promise<void> =>
  withRuns(async (client, temporal) => {
    const run = client.get(id);
    const summary = await run.describe();
    const { agent, taskQueue, endedAt } = summary;
    const localAgents = endedAt ? undefined : await agentsToPickUp(client, temporal, summary, flags);
    const options = { temporal, client, agent, taskQueue, localAgents, id: run.id, yes: flags.yes, json: flags.json };
    await runInForeground(options, () => Promise.resolve(run));
  });
