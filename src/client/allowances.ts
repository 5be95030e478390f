/** Reads what is used of quotas and budgets. A counter that exists is asked through a worker. */
import { budgetId, quotaId } from '../agent/shared-ids';
import { type BudgetPeriod, periodOf, QUERIES, type SavedCounter, SHARED_TASK_QUEUE } from '../protocol';
import { isOpen } from './listing';
import { query } from './transport/query';
import { ignoreNotFound, type Server } from './transport/server';

export interface Allowance {
  /** With what calls and runs in flight have reserved. */
  used: number;
  /** As the last call or run stated it. Absent, like `left`, while nothing is counted. */
  max?: number;
  left?: number;
}

export interface BudgetAllowance extends Allowance {
  /** The part of `used` that runs at work hold. Each gives back what it has not spent when it ends or waits long. */
  reserved: number;
  measure: 'tokens' | 'costUsd';
  per: BudgetPeriod;
  /** ISO 8601: when the UTC day or month ends. */
  resetsAt: string;
}

const WORKER_MS = 10_000;
const KINDS = (['tokens', 'costUsd'] as const).flatMap((measure) =>
  (['day', 'month'] as const).map((per) => ({ measure, per })),
);

export async function readQuota(server: Server, tool: string, by: string): Promise<Allowance> {
  const { reserved, ...allowance } = (await readCounter(server, quotaId(tool, by))) ?? { used: 0, reserved: 0 };
  return allowance;
}

export async function readBudgets(server: Server, by: string): Promise<BudgetAllowance[]> {
  const reads = KINDS.map(async ({ measure, per }) => {
    const { counter, endsAt } = periodOf({ id: budgetId(by, measure), per }, Date.now());
    const allowance = await readCounter(server, counter);
    return allowance ? [{ measure, per, ...allowance, resetsAt: new Date(endsAt).toISOString() }] : [];
  });
  return (await Promise.all(reads)).flat();
}

async function readCounter(server: Server, id: string): Promise<(Allowance & { reserved: number }) | undefined> {
  const found = await server.describeWorkflow({ id }).catch(ignoreNotFound);
  if (!found || !isOpen(found.workflowExecutionInfo!)) return undefined;

  const { shares, max } = await query<SavedCounter>(server, { id }, QUERIES.shares, {
    deadline: AbortSignal.timeout(WORKER_MS),
    noWorker: () =>
      new Error(`No worker answered on task queue "${SHARED_TASK_QUEUE}". Start one with quotas or budgets.`),
  });
  const current = shares.filter(({ until }) => until > Date.now());
  const [used, reserved] = [sumOf(current), sumOf(current.filter(({ token }) => token))];
  return max === undefined ? { used, reserved } : { used, reserved, max, left: Math.max(0, max - used) };
}

const sumOf = (shares: SavedCounter['shares']) => shares.reduce((sum, { amount }) => sum + amount, 0);
