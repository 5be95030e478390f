import type { Allowance } from '../../client';
import { table, time } from '../render/format';
import { print, printJson, say } from '../render/terminal';
import { withSharedWorker } from '../session/shared-worker';

const amount = (value?: number) => value?.toLocaleString('en', { maximumFractionDigits: 4 }) ?? '';
const HEAD = ['USED', 'LEFT', 'MAX'];
const cells = ({ used, left, max }: Allowance) => [used, left, max].map(amount);

export async function quota(tool: string, by: string, { json }: { json?: boolean }): Promise<void> {
  const allowance = await withSharedWorker((client) => client.quota(tool, by));
  if (json) printJson(allowance);
  else if (allowance.max === undefined) say('Nothing is used.');
  else print(table(HEAD, [cells(allowance)]));
}

export async function budget(by: string, { json }: { json?: boolean }): Promise<void> {
  const budgets = await withSharedWorker((client) => client.budgets(by));
  if (json) return printJson(budgets);
  if (budgets.length === 0) return say('Nothing is used.');
  const rows = budgets.map((each) => [
    `${each.measure === 'tokens' ? 'tokens' : 'dollars'} a ${each.per}`,
    ...[each.used - each.reserved, each.reserved, each.left, each.max].map(amount),
    time(each.resetsAt),
  ]);
  print(table(['BUDGET', 'USED', 'RESERVED', 'LEFT', 'MAX', 'RESETS'], rows));
}
