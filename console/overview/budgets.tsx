import type { Budgets } from '../../src/http/types';
import { get } from '../api';
import { dollars, moment } from '../format';
import { textOf } from '../ui/form';
import { Await } from '../ui/states';
import { useData } from '../use-data';

type Budget = Budgets['items'][number];

const NEARLY_USED = 0.8;

const shareOf = ({ used, max }: Budget) => (max ? Math.min(1, used / max) : 0);

interface PanelProps {
  /** The one that the reader has asked for, if any. */
  name: string;
  everyMs: number;
  onLookUp: (name: string) => void;
}

export function BudgetPanel({ name, everyMs, onLookUp }: PanelProps) {
  const budgets = useData('budgets', () => get<Budgets>(['overview', 'budgets'], { by: name }), everyMs);
  const whenEmpty = (seesAny: boolean) =>
    name
      ? `No budget of “${name}” is in use.`
      : seesAny
        ? 'Name the customer or team whose budget you want to see.'
        : 'No budget that you can see is in use.';
  return (
    <section class="card stack">
      <h2>Budgets</h2>
      <Await loaded={budgets}>
        {({ items, seesAny }) => (
          <>
            {items.length === 0 && <p class="muted">{whenEmpty(seesAny)}</p>}
            {items
              .toSorted((a, b) => shareOf(b) - shareOf(a))
              .map((budget) => (
                <Meter budget={budget} />
              ))}
            {seesAny && <LookUp name={name} onLookUp={onLookUp} />}
          </>
        )}
      </Await>
    </section>
  );
}

const LookUp = ({ name, onLookUp }: Omit<PanelProps, 'everyMs'>) => (
  <form
    class="filters"
    onSubmit={(event) => {
      event.preventDefault();
      onLookUp(textOf(event.currentTarget, 'by'));
    }}
  >
    <label class="field">
      <span>Budget of</span>
      <input name="by" defaultValue={name} maxLength={500} autocapitalize="off" />
    </label>
    <button>Show</button>
  </form>
);

function Meter({ budget }: { budget: Budget }) {
  const { by, measure, per, used, reserved, left, max, resetsAt } = budget;
  const format = measure === 'costUsd' ? dollars : (amount: number) => Math.round(amount).toLocaleString('en');
  const share = shareOf(budget);
  const heldShare = max ? Math.min(share, reserved / max) : 0;
  return (
    <div class="budget">
      <p>
        <b>{by}</b>
        {max !== undefined && <span>{`${format(max)}${measure === 'tokens' ? ' tokens' : ''} a ${per}`}</span>}
      </p>
      <div class="meter" aria-hidden="true">
        <span
          class={share === 1 ? 'bad' : share >= NEARLY_USED ? 'warn' : 'info'}
          style={{ width: `${100 * (share - heldShare)}%` }}
        />
        <span class="plain" style={{ width: `${100 * heldShare}%` }} />
      </div>
      <p>
        <span>{format(used - reserved)} used</span>
        <span>{format(reserved)} reserved</span>
        {left !== undefined && <span>{format(left)} left</span>}
      </p>
      <p class="hint">
        {reserved > 0 && 'Runs at work spend from what is reserved, and give back the rest. '}
        The budget starts again on {moment(resetsAt)}.
      </p>
    </div>
  );
}
