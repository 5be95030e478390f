/** Asks users' code whose quota or budget a call or a run uses. */
import type { Agent } from '../agent/agent';
import type { RunInfo } from '../agent/middleware';
import { budgetId, quotaId } from '../agent/shared-ids';
import type { Tool } from '../agent/tool';
import type { BudgetPolicy, CallQuota, RunContext } from '../protocol';
import { errorText } from './error-text';
import { callUserCode, PATIENCE_MS } from './deadline';

/** A missing name must not put everybody on one counter. */
async function nameFrom(what: string, by: () => unknown): Promise<string> {
  const name = await callUserCode(what, PATIENCE_MS.question, by);
  if ((typeof name === 'string' && name.trim()) || Number.isFinite(name)) return String(name);
  throw new Error(`${what} gave neither text nor a number.`);
}

export async function quotaOf(tool: Tool, args: unknown, run: RunInfo): Promise<CallQuota | undefined> {
  const { quota } = tool.definition;
  if (!quota) return undefined;
  const { by, amount: amountOf = () => 1, max } = quota;
  try {
    const name = await nameFrom('quota.by', () => by(args, run));
    const amount = await callUserCode('quota.amount', PATIENCE_MS.question, () => amountOf(args, run));
    if (!Number.isFinite(amount) || amount < 0) return { problem: 'quota.amount gave no number of 0 or more.' };
    return { id: quotaId(tool.name, name), amount, max, perMs: tool.quotaPerMs! };
  } catch (error) {
    return { problem: errorText(error, 300) };
  }
}

export async function budgetsOf({ definition }: Agent, context: RunContext): Promise<BudgetPolicy[] | undefined> {
  const policies: BudgetPolicy[] = [];
  for (const { by, per, ...budget } of [definition.budget ?? []].flat()) {
    const name = await nameFrom('budget.by', () => by(context));
    for (const measure of ['tokens', 'costUsd'] as const) {
      const max = budget[measure];
      if (max !== undefined) policies.push({ id: budgetId(name, measure), measure, max, per });
    }
  }
  return policies.length > 0 ? policies : undefined;
}
