import { AgentClient } from '../../client';
import { taskQueueOf } from '../../connection';
import type { RunContext } from '../../protocol';
import { UsageError } from '../exit';
import { say } from '../render/terminal';
import { listen } from '../serve/listen';
import { isLoopback } from '../serve/origins';
import { signInByFile, signInByLink } from '../serve/sign-in';
import { catchInterrupts } from '../session/interrupt';
import { agentsFromFile, withWorker } from '../session/local-worker';
import { withTemporal } from '../session/temporal';

interface Flags {
  agents?: string;
  worker?: boolean;
  taskQueue?: string;
  auth?: string;
  context?: RunContext;
  host?: string;
  port?: number;
  origin?: string[];
  json?: boolean;
}

export async function serve(flags: Flags): Promise<void> {
  const { auth, host, port, origin: origins, json } = flags;
  if (auth === undefined && host !== undefined && !isLoopback(host))
    throw new UsageError(`Other machines can reach ${host}, so say who may sign in with --auth FILE.`);
  if (auth !== undefined && flags.context)
    throw new UsageError('--context is for the sign-in link. With --auth, `authenticate` gives each user a context.');
  const signIn = auth === undefined ? signInByLink(flags.context) : await signInByFile(auth);
  const local = await agentsFromFile(flags.agents);
  if (flags.worker && !local) say('No agents.ts here, so no worker is started. `holdfast init` writes one.', 'yellow');

  await withTemporal(async (temporal) => {
    const taskQueue = taskQueueOf(flags);
    const client = await AgentClient.connect({ address: temporal.address, taskQueue });
    const agents = local?.agents.map(({ name }) => name) ?? 'all';
    const work = () => listen({ client, temporal, signIn, agents, host, port, origins, json }, catchInterrupts());
    await (flags.worker && local ? withWorker(temporal, local, taskQueue, work) : work()).finally(() => client.close());
  });
}
