/** Whether the next model calls fit within the run's limits, and within the budgets that it shares. */
import { type BudgetPolicy, periodOf, SIGNALS, type StopReason } from '../../protocol';
import { wouldPass } from '../policy/limits';
import { deadlineOfQuestion, SHARED_STATE } from '../policy/schedule';
import { awaitShared, unreachable } from '../waits/shared-wait';
import { adjustmentOf, type Spending } from './leases';
import type { Run } from './run';

/** While a budget has much left, a lease is for this many prompts. */
const PROMPTS_IN_LEASE = 10;

/** Only the prompts: nobody knows how long a reply will be. */
function priceOf({ window, fallbacks }: Run, calls: number): Spending {
  const tokens = window.promptTokens * calls;
  return { tokens, costUsd: tokens * (fallbacks.next?.usdPerInputToken ?? 0) };
}

/** The last answer has to fit too. */
export const callsAhead = ({ policy }: Run): number => (policy.onLimit === 'answer' ? 2 : 1);

/** The limit that `calls` more model calls would pass. */
export function cannotAfford(run: Run, calls: number): StopReason | undefined {
  const isShort = run.leases.shortOf(priceOf(run, calls)).length > 0;
  return wouldPass(run.budget.left, priceOf(run, 1), calls) ?? (isShort ? 'budget' : undefined);
}

export function needsLease(run: Run): boolean {
  const { leases } = run;
  return !leases.wereRefused && (leases.areStale || leases.shortOf(priceOf(run, callsAhead(run))).length > 0);
}

export async function renewLeases(run: Run): Promise<void> {
  const { leases } = run;
  if (leases.areStale) await leases.giveBack();
  const calls = callsAhead(run);
  for (const budget of leases.shortOf(priceOf(run, calls))) {
    if ((await lease(run, budget, calls)) !== 'refused') continue;
    leases.wereRefused = true;
    if (calls > 1) await lease(run, budget, 1);
  }
}

async function lease(run: Run, budget: BudgetPolicy, calls: number): Promise<'leased' | 'refused' | 'unreachable'> {
  const { host, leases } = run;
  const { counter, endsAt } = periodOf(budget, host.now());
  const [old, token] = [leases.of(budget), host.uuid()];
  const question = {
    id: counter,
    deadline: deadlineOfQuestion(host.now()),
    token,
    max: budget.max,
    forMs: endsAt - host.now(),
    least: priceOf(run, calls)[budget.measure],
    most: priceOf(run, PROMPTS_IN_LEASE)[budget.measure],
    adjustment: old && adjustmentOf(old),
  };
  const asked = await host.call('holdfast.askCounter', question, SHARED_STATE);
  if (asked.type !== 'ok') {
    // It may have been granted, and the old one taken back.
    await Promise.all([leases.giveBack(), host.signal(counter, SIGNALS.adjust, { token, amount: 0 })]);
    await awaitShared(run, unreachable('budget', asked));
    return 'unreachable';
  }
  run.waits.timesBlocked = 0;
  leases.recordReturned(budget);
  if (asked.value.type === 'over') return 'refused';
  leases.recordLeased({ budget, counter, token, amount: asked.value.amount, spent: 0 });
  return 'leased';
}
