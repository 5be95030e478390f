/** Completes the ids in a command's arguments, so that a unique prefix is enough in every command. */
import type { Command } from 'commander';
import { AgentClient, RunNotFoundError } from '../../client';
import { candidates } from '../../client/filter/query';
import { isSubAgent } from '../../client/listing';
import { Server } from '../../client/transport/server';
import { WORKFLOWS } from '../../protocol';
import { UsageError } from '../exit';
import { flat } from '../render/format';
import { say } from '../render/terminal';

const MAX_NAMED = 5;
const ONLY_READ = ['show', 'approvals'];

export async function completeIds(command: Command, address: string): Promise<void> {
  const args = command.processedArgs as (string | undefined)[];
  const client = await AgentClient.connect({ address });

  /** Replaces the argument of that name. One that fits no id stays, for the command to report. */
  async function complete(name: string, idsFor: (prefix: string) => Promise<string[]>) {
    const index = command.registeredArguments.findIndex((argument) => argument.name() === name);
    const given = args[index];
    if (!given) return undefined;
    const id = pickId(name, given, await idsFor(given), ONLY_READ.includes(command.name()));
    if (id !== given) say(flat(`"${given}" is ${name} ${id}.`), 'dim');
    return (args[index] = id);
  }

  const idsOf = (items: { id: string }[]) => items.map(({ id }) => id);
  try {
    const run = await complete('run', (prefix) => runIds(client, prefix));
    await complete('approval', async () => idsOf(await client.get(run!).approvals()));
    await complete('outcome', async () => idsOf(await client.unknownOutcomes()));
  } finally {
    await client.close();
  }
}

/** For a command that takes many runs, and only reads them. */
export const completeRunId = async (client: AgentClient, given: string): Promise<string> =>
  pickId('run', given, await runIds(client, given), true);

export function pickId(kind: string, given: string, ids: string[], onlyReads: boolean): string {
  const matches = ids.filter((id) => id.startsWith(given)).sort();
  if (matches.length === 0 || matches.includes(given)) return given;
  if (matches.length > 1) {
    const named = `${matches.slice(0, MAX_NAMED).join(', ')}${matches.length > MAX_NAMED ? ' and more' : ''}`;
    throw new UsageError(flat(`"${given}" is the start of more than one ${kind}: ${named}. Give more of the id.`));
  }
  const [match] = matches as [string];
  if (onlyReads || !cutsLastNumber(given, match)) return match;
  throw new Error(flat(`No ${kind} "${given}". If you mean ${match}, give its whole number.`));
}

/** `order-4` is more likely an id that has gone than the start of `order-42`. */
const cutsLastNumber = (prefix: string, id: string) =>
  /[\W_]\d+$|^\d+$/.test(prefix) && /^\d+$/.test(id.slice(prefix.length));

async function runIds(client: AgentClient, prefix: string): Promise<string[]> {
  try {
    return [(await client.get(prefix).describe()).id];
  } catch (error) {
    if (!(error instanceof RunNotFoundError)) throw error;
  }
  // Only plain text goes into a query.
  const [plain] = /^[\w./:@-]*/.exec(prefix)!;
  const query = `WorkflowType = '${WORKFLOWS.run}'${plain && ` AND WorkflowId STARTS_WITH '${plain}'`}`;
  const ids = new Set<string>();
  const server = new Server(client.temporal);
  for await (const info of candidates(server, query)) {
    const id = info.execution!.workflowId!;
    // A sub-agent's id begins with its caller's, and must not make that ambiguous.
    const isUnderMatch = info.parentExecution?.workflowId?.startsWith(prefix) && (await isSubAgent(server, info));
    if (id.startsWith(prefix) && !isUnderMatch) ids.add(id);
    if (ids.size > MAX_NAMED) break;
  }
  return [...ids];
}
