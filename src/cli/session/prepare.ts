/** What happens between the parsing of a command and its action. */
import type { Command } from 'commander';
import { configuredAddress } from '../../connection';
import { hasRuns, startServerEarly } from './temporal';

/** These use no server, or start it in a way of their own. */
const ON_THEIR_OWN = ['init', 'demo', 'server', 'serve'];
const IDS = ['run', 'outcome'];

function hasWorker(command: Command): boolean {
  const { worker, detach } = command.opts<{ worker?: boolean; detach?: boolean }>();
  return ['run', 'chat'].includes(command.name()) && worker !== false && !detach;
}

export async function prepare(command: Command): Promise<void> {
  if (ON_THEIR_OWN.includes(command.name()) || command.opts().cases !== undefined || !hasRuns()) return;
  const configured = configuredAddress();
  const early = configured ? undefined : await startServerEarly();
  // A failure to load shows when the command imports the worker itself.
  if (early && hasWorker(command)) import('../../worker.js').catch(() => {});
  const hasId = command.registeredArguments.some((each, index) => IDS.includes(each.name()) && command.args[index]);
  if (!hasId) return;
  const { completeIds } = await import('./ids.js');
  const address = configured ?? (await early?.address);
  // The command itself reports a server that does not start.
  if (address) await completeIds(command, address);
}
