/** Writes sums of money, and adds up what side effects count for. It is pure, and runs in a browser too. */
import type { Money } from './agent/money';
import { canonical } from './text';

export interface ToolSum {
  tool: string;
  count: number;
  /** The sum of `quota.amount`, if any of the calls has one. */
  amount?: number;
  /** Present if all of those amounts are the same kind of money. */
  money?: Money;
}

export const shiftOf = (money?: Money): number => (money?.unit === 'minor' ? money.decimals : 0);

/** It rounds nothing away: a sum with more decimals than its currency has is shown with them. */
export function formatNumber(value: number, money: Money | undefined, options: Intl.NumberFormatOptions = {}): string {
  const digits = { minimumFractionDigits: money?.decimals ?? 0, maximumFractionDigits: 20 };
  return (value / 10 ** shiftOf(money)).toLocaleString('en', { ...digits, ...options });
}

export const shownAmount = (value: number, money?: Money): string =>
  formatNumber(value, money, money && { style: 'currency', currency: money.currency });

/** Each tool has its own unit, so there is no sum over tools. */
export function sumsByTool(rows: Omit<ToolSum, 'count'>[]): ToolSum[] {
  return [...new Set(rows.map(({ tool }) => tool))].sort().map((tool) => {
    const calls = rows.filter((row) => row.tool === tool);
    const counted = calls.filter(({ amount }) => amount !== undefined);
    if (counted.length === 0) return { tool, count: calls.length };
    // Binary fractions would make 0.1 and 0.2 add up to 0.30000000000000004.
    const amount = counted.reduce((sum, row) => Number((sum + row.amount!).toPrecision(15)), 0);
    const kinds = new Set(counted.map(({ money }) => canonical(money ?? null)));
    return { tool, count: calls.length, amount, money: kinds.size === 1 ? counted[0]!.money : undefined };
  });
}
