import { check } from '../../agent/definition';
import { limits as limitsSchema } from '../../agent/run-options';
import { UsageError } from '../exit';
import { type LimitFlags, limitsOf } from '../limit-flags';
import { runInForeground } from '../session/foreground';
import { agentsToPickUp, type WorkerFlags } from '../session/pick-up';
import { withRuns } from '../session/temporal';
import { osUser } from '../session/user';
import { retryFailed } from './retry-failed';

interface Flags extends LimitFlags, WorkerFlags {
  failed?: boolean;
  since?: Date;
  yes?: boolean;
  json?: boolean;
}

export async function retry(id: string | undefined, flags: Flags): Promise<void> {
  const { failed, since, yes, json } = flags;
  const limits = limitsOf(flags);
  check('limits', limitsSchema, limits);
  if (id === undefined && failed && since) return retryFailed({ ...flags, since, limits });
  if (id === undefined || failed || since || yes)
    throw new UsageError(
      'Name one run, as in `holdfast retry RUN`, or many, as in `holdfast retry --failed --since 1h`.',
    );

  await withRuns(async (client, temporal) => {
    const run = client.get(id);
    const summary = await run.describe();
    const { agent, taskQueue, state, endedAt } = summary;
    // A worker would carry other runs on, so none is started for a retry that is sure to be refused.
    const mayGoOn = endedAt && state !== 'completed';
    const localAgents = mayGoOn ? await agentsToPickUp(client, temporal, summary, flags) : undefined;
    await runInForeground({ temporal, client, agent, taskQueue, localAgents, id: run.id, json }, async () => {
      await run.retry({ limits, by: osUser() });
      return run;
    });
  });
}
