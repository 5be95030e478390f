import { type Adjustment, type BudgetPolicy, type CallUsage, periodOf, SIGNALS } from '../../protocol';
import type { Setting } from './setting';

/** A portion of a budget that this run may spend without asking. */
export interface Lease {
  budget: BudgetPolicy;
  counter: string;
  token: string;
  amount: number;
  spent: number;
}

export type Spending = Record<BudgetPolicy['measure'], number>;

export const adjustmentOf = ({ token, spent }: Lease): Adjustment => ({ token, amount: spent });

const isSame = (a: BudgetPolicy, b: BudgetPolicy): boolean => a.id === b.id && a.per === b.per;

/** A sub-agent's and its caller's. Of two on one counter, the lower holds. */
export function joinBudgets(budgets: BudgetPolicy[]): BudgetPolicy[] {
  const lowestFirst = budgets.toSorted((a, b) => a.max - b.max);
  return lowestFirst.filter((budget, index) => lowestFirst.findIndex((each) => isSame(each, budget)) === index);
}

/** What a run holds of the budgets that it shares with other runs. */
export class Leases {
  /** A counter has had too little left, so the run stops. */
  wereRefused = false;

  constructor(
    private readonly run: Setting,
    private held: Lease[] = [],
  ) {}

  save(): Lease[] | undefined {
    return this.areHeld ? this.held : undefined;
  }

  get areHeld(): boolean {
    return this.held.length > 0;
  }

  of(budget: BudgetPolicy): Lease | undefined {
    return this.held.find((lease) => isSame(lease.budget, budget));
  }

  /** The budgets whose leases do not cover `need`. */
  shortOf(need: Spending): BudgetPolicy[] {
    return (this.run.policy.budgets ?? []).filter((budget) => {
      const lease = this.of(budget);
      return !lease || lease.amount - lease.spent < need[budget.measure];
    });
  }

  /** Whether a day or a month has ended since one was leased. */
  get areStale(): boolean {
    return this.held.some(({ budget, counter }) => counter !== periodOf(budget, this.run.host.now()).counter);
  }

  recordReturned(budget: BudgetPolicy): void {
    this.held = this.held.filter((lease) => !isSame(lease.budget, budget));
  }

  recordLeased(lease: Lease): void {
    this.held = [...this.held, lease];
  }

  spend({ inputTokens, outputTokens, costUsd = 0 }: CallUsage): void {
    const spent: Spending = { tokens: inputTokens + outputTokens, costUsd };
    this.held = this.held.map((lease) => ({ ...lease, spent: lease.spent + spent[lease.budget.measure] }));
  }

  /** Tells each counter what was really spent. */
  async giveBack(): Promise<void> {
    const { host } = this.run;
    await Promise.all(
      this.held.splice(0).map((lease) => host.signal(lease.counter, SIGNALS.adjust, adjustmentOf(lease))),
    );
  }
}
