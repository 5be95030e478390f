import type { AgentClient, Settlement } from '../../client';
import { enteredResult } from '../../entered-result';
import { EXIT, UsageError } from '../exit';
import { type FilterFlags, filterOf, type PageFlags, sayHowToGoOn, toRead } from '../filter-flags';
import { flat } from '../render/format';
import { outcomeCard } from '../render/outcome-card';
import { print, printJson, printLines, say } from '../render/terminal';
import { agentsFromFile, builtInAgents, serves } from '../session/local-worker';
import { withWorkerFor } from '../session/other-runs';
import { ownerOf } from '../session/queues';
import { hasRuns, withRuns } from '../session/temporal';
import { osUser } from '../session/user';

interface Flags {
  agents?: string;
  happened?: string;
  notHappened?: boolean;
  by?: string;
  reason?: string;
  json?: boolean;
}

export async function outcomes(flags: FilterFlags & PageFlags & Flags): Promise<void> {
  const { limit, after, json } = flags;
  const which = { ...filterOf(flags), limit: toRead(limit), after: after && { id: after.id, since: after.at } };
  const open = hasRuns() ? await withRuns((client) => client.unknownOutcomes(which)) : [];
  const shown = open.slice(0, limit);
  if (json) printJson(shown);
  else if (open.length === 0) say('No outcome is unknown.');
  else for (const outcome of shown) printLines([...outcomeCard(outcome, Date.now()), { text: '' }]);
  const last = shown.at(-1);
  if (open.length > shown.length)
    sayHowToGoOn(`${after ? 'next' : 'oldest'} ${limit}`, last && { id: last.id, at: last.since });
}

export async function settle(id: string, flags: Flags): Promise<void> {
  const { happened, notHappened, by = osUser(), reason, json } = flags;
  if (happened === undefined && !notHappened) throw new UsageError('Give --happened RESULT or --not-happened.');
  const settlement: Settlement =
    happened === undefined
      ? { type: 'not_happened', by, reason }
      : { type: 'happened', result: enteredResult(happened), by, reason };
  await withWorkerOf(id, flags, (client) => client.settle(id, settlement));
  if (json) printJson({ id, ...settlement });
  else print('Recorded.');
}

export async function reconcile(id: string, flags: Flags): Promise<void> {
  const found = await withWorkerOf(id, flags, (client) => client.reconcile(id));
  if (found.type === 'unknown') process.exitCode = EXIT.failed;
  if (flags.json) printJson({ id, ...found });
  else if (found.type === 'unknown') print(flat(`It is still unknown. ${found.cause}`));
  else print(found.type === 'happened' ? 'Recorded: it happened.' : 'Recorded: it did not happen.');
}

/** The run's agent has to be asked, and a folder's runs have no worker. A deployment's queue is left to its own. */
const withWorkerOf = <Value>(id: string, { agents }: Flags, work: (client: AgentClient) => Promise<Value>) =>
  withRuns(async (client, temporal) => {
    const outcome = (await client.unknownOutcomes()).find((each) => each.id === id);
    if (!outcome || ownerOf(temporal, outcome.taskQueue) !== 'this folder') return work(client);
    const { agent, taskQueue } = outcome;
    const localAgents = builtInAgents(agent) ?? (await agentsFromFile(agents));
    if (!localAgents || !serves(localAgents, agent)) {
      say(flat(`This takes a worker of "${agent}". If none runs, name the agent's file with --agents.`), 'dim');
      return work(client);
    }
    return withWorkerFor({ client, temporal, localAgents, taskQueue }, [], () => work(client));
  });
