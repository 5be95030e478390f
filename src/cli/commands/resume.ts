import { attend } from '../session/attend';
import { ownerOf } from '../session/queues';
import { builtIn, fromFile, pick, type Staff } from '../session/staff';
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
    let staff: Staff | undefined;
    if (!endedAt && worker !== false) staff = builtIn(agent) ?? (await fromFile(agents));

    if (staff && ownerOf(temporal, taskQueue) === 'another folder') {
      throw new UsageError(`Run "${id}" works in another folder or on another machine. Resume it there.`);
    }
    if (staff?.file) pick(staff, agent);
    else if (staff) requireEndpoint();
    else if (!endedAt) await requireWorker(client, taskQueue, agent);
    await attend({ temporal, client, agent, taskQueue, staff, json }, () => Promise.resolve(run));
  });
