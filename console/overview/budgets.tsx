import type { Budgets } from '../../src/http/types';
import { dollars, moment } from '../format';

type Budget = Budgets['items'][number];

const NEARLY_USED = 0.8;

const shareOf = ({ used, max }: Budget) => (max ? Math.min(1, used / max) : 0);

export const BudgetList = ({ items }: Budgets) => (
  <section class="card stack">
    <h2>Budgets</h2>
    {items.length === 0 && <p class="muted">No budget that you can see is in use.</p>}
    {items
      .toSorted((a, b) => shareOf(b) - shareOf(a))
      .map((budget) => (
        <Meter budget={budget} />
      ))}
  </section>
);

function Meter({ budget }: { budget: Budget }) {
  const { by, measure, per, used, max, resetsAt } = budget;
  const format = measure === 'costUsd' ? dollars : (amount: number) => amount.toLocaleString('en');
  const share = shareOf(budget);
  return (
    <div class="budget">
      <p>
        <b>{by}</b>
        <span>
          {format(used)} {max !== undefined && `of ${format(max)}`} {measure === 'tokens' && 'tokens'}
        </span>
      </p>
      <div class="meter" aria-hidden="true">
        <span
          class={share === 1 ? 'bad' : share >= NEARLY_USED ? 'warn' : 'info'}
          style={{ width: `${100 * share}%` }}
        />
      </div>
      <p class="hint">
        {Math.floor(100 * share)}% of {per === 'day' ? 'today' : 'this month'}’s budget. It starts again on{' '}
        {moment(resetsAt)}.
      </p>
    </div>
  );
}
