import type { AgentClient, Allowance } from '../../client';
import { SHARED_TASK_QUEUE } from '../../protocol';
import { table, time } from '../render/format';
import { print, printJson, say } from '../render/terminal';
import { withWorker } from '../session/local-worker';
import { withRuns } from '../session/temporal';

/** Only a worker can read a counter, and a folder's own server usually has none. */
const read = <Value>(ask: (client: AgentClient) => Promise<Value>): Promise<Value> =>
  withRuns((client, temporal) =>
    temporal.embedded ? withWorker(temporal, { agents: [] }, SHARED_TASK_QUEUE, () => ask(client)) : ask(client),
  );

const amount = (value?: number) => value?.toLocaleString('en', { maximumFractionDigits: 4 }) ?? '';
const HEAD = ['USED', 'LEFT', 'MAX'];
const cells = ({ used, left, max }: Allowance) => [used, left, max].map(amount);

export async function quota(tool: string, by: string, { json }: { json?: boolean }): Promise<void> {
  const allowance = await read((client) => client.quota(tool, by));
  if (json) printJson(allowance);
  else if (allowance.max === undefined) say('Nothing is used.');
  else print(table(HEAD, [cells(allowance)]));
}

export async function budget(by: string, { json }: { json?: boolean }): Promise<void> {
  const budgets = await read((client) => client.budgets(by));
  if (json) return printJson(budgets);
  if (budgets.length === 0) return say('Nothing is used.');
  const rows = budgets.map((each) => [
    `${each.measure === 'tokens' ? 'tokens' : 'dollars'} a ${each.per}`,
    ...cells(each),
    time(each.resetsAt),
  ]);
  print(table(['BUDGET', ...HEAD, 'RESETS'], rows));
}
