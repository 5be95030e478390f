import path from 'node:path';
import { AgentClient } from '../../client';
import { createWorker } from '../../worker';
import { quote } from '../render/format';
import { say } from '../render/terminal';
import { listen } from '../serve/listen';
import { signInByLink } from '../serve/sign-in';
import type { Temporal } from '../session/temporal';
import { fillShop, INSTRUCTIONS_FILE, SHOP, support } from './shop';

export async function serveShop(
  temporal: Temporal,
  interrupted: AbortSignal,
  flags: { port?: number; json?: boolean },
): Promise<void> {
  const { address } = temporal;
  const client = await AgentClient.connect({ address });
  const worker = await createWorker({
    agents: support,
    address,
    logLevel: 'ERROR',
    handleSignals: false,
    heartbeatInterval: 700,
  });
  async function work() {
    say("Taking the shop's first requests…", 'dim');
    await fillShop(client, interrupted).catch((error: unknown) => {
      if (!interrupted.aborted) throw error;
    });
    if (interrupted.aborted) return;
    say('To use other commands on this shop, paste this into a second terminal:', 'dim');
    say(`  export TEMPORAL_ADDRESS=${address} INSTRUCTIONS=${quote(path.resolve(INSTRUCTIONS_FILE))}`);
    const signIn = signInByLink(undefined, [SHOP]);
    await listen({ ...flags, client, temporal, signIn, agents: [support.name] }, interrupted);
  }
  await worker.runUntil(work).finally(() => client.close());
}
