import type { ComponentChildren } from 'preact';
import type { Overview, ToolFailures } from '../../src/http/types';
import { get } from '../api';
import { cost, count, dollars, words } from '../format';
import { showWith } from '../route';
import { Page } from '../ui/page';
import { Await, Notice, type Tone } from '../ui/states';
import { Fact } from '../ui/values';
import { useData } from '../use-data';
import { BudgetPanel } from './budgets';
import { Chart, type Series } from './chart';

const PERIODS = [
  { name: 'today', label: 'Today', per: 'hour', length: undefined },
  { name: 'day', label: 'Last 24 hours', per: 'hour', length: 24 },
  { name: 'week', label: 'Last 7 days', per: 'day', length: 7 },
  { name: 'month', label: 'Last 30 days', per: 'day', length: 30 },
] as const;

type Period = (typeof PERIODS)[number];

const MS = { hour: 3_600_000, day: 86_400_000 };
const TOOLS_SHOWN = 8;
const REFRESH_MS = 30_000;

/** Days begin at the reader's midnight. */
function queryOf({ per, length }: Period) {
  const now = new Date();
  if (!length) return { per, since: new Date(now.setHours(0, 0, 0, 0)).toISOString() };
  const latest = now.setHours(per === 'day' ? 0 : now.getHours(), 0, 0, 0);
  return { per, since: new Date(latest - (length - 1) * MS[per]).toISOString() };
}

/** A day is named by its middle, which a change of the clocks does not move to another date. */
const nameOf = (from: string, { per }: Period) =>
  per === 'hour'
    ? new Date(from).toLocaleString('en', { weekday: 'short', hour: 'numeric' })
    : new Date(Date.parse(from) + MS.day / 2).toLocaleString('en', { month: 'short', day: 'numeric' });

const whole = (value: number) => value.toLocaleString('en');
const sum = ({ values }: Series) => values.reduce((total, value) => total + value, 0);

export function OverviewPage({ query }: { query: URLSearchParams }) {
  const period = PERIODS.find(({ name }) => name === query.get('period')) ?? PERIODS[0];
  const budget = query.get('budget')?.trim() ?? '';
  const show = (change: object) => showWith('overview', { period: period.name, budget, ...change });
  const choice = (
    <select aria-label="Period" value={period.name} onChange={(event) => show({ period: event.currentTarget.value })}>
      {PERIODS.map(({ name, label }) => (
        <option value={name}>{label}</option>
      ))}
    </select>
  );
  return (
    <Page
      title="Overview"
      lead="Each run and sub-agent counts when it began, with all that it has cost so far"
      actions={choice}
    >
      <Panels key={period.name} period={period}>
        <BudgetPanel key={budget} name={budget} everyMs={REFRESH_MS} onLookUp={(budget) => show({ budget })} />
      </Panels>
    </Page>
  );
}

function Panels({ period, children }: { period: Period; children: ComponentChildren }) {
  // Asked for together, the two share one listing.
  function load() {
    const query = queryOf(period);
    return Promise.all([get<Overview>(['overview'], query), get<ToolFailures>(['overview', 'failures'], query)]);
  }
  const figures = useData('overview', load, REFRESH_MS);
  return (
    <>
      <Await loaded={figures}>
        {([overview, { partial }]) => <Runs {...overview} partial={overview.partial || partial} period={period} />}
      </Await>
      <div class="panels">
        {figures.data && <Failures {...figures.data[1]} period={period} />}
        {children}
      </div>
    </>
  );
}

const seriesOf = <Field extends string>(
  times: Record<NoInfer<Field>, number>[],
  field: Field,
  name: string,
  tone: Tone,
): Series => ({
  name,
  tone,
  values: times.map((row) => row[field]),
});

function Runs({ times, unpriced, partial, asOf, period }: Overview & { period: Period }) {
  const names = times.map(({ from }) => nameOf(from, period));
  const completed = seriesOf(times, 'completed', 'Completed', 'good');
  const failed = seriesOf(times, 'failed', 'Failed', 'bad');
  const endings = [
    completed,
    seriesOf(times, 'stopped', 'Stopped', 'warn'),
    failed,
    seriesOf(times, 'cancelled', 'Cancelled', 'plain'),
    seriesOf(times, 'open', 'Not ended', 'info'),
  ];
  const spent = seriesOf(
    times,
    'costUsd',
    unpriced ? 'Cost of the models that have a price' : 'Cost of models',
    'info',
  );
  const figures = {
    Runs: whole(endings.reduce((total, each) => total + sum(each), 0)),
    Completed: whole(sum(completed)),
    Failed: whole(sum(failed)),
    Cost: cost({ costUsd: sum(spent), unpriced: unpriced || partial }),
  };
  return (
    <>
      <p class="small muted">
        As of{' '}
        <time dateTime={asOf}>{new Date(asOf).toLocaleString('en', { dateStyle: 'medium', timeStyle: 'medium' })}</time>
      </p>
      {partial && (
        <Notice tone="warn">There are too many runs to read them all, so these figures leave out older ones.</Notice>
      )}
      <dl class="figures">
        {Object.entries(figures).map(([name, figure]) => (
          <Fact name={name}>{figure}</Fact>
        ))}
      </dl>
      <div class="panels">
        <Chart title="Endings" times={names} series={endings} format={whole} whenEmpty="No run began in this period." />
        <Chart
          title="Cost"
          times={names}
          series={[spent]}
          format={dollars}
          whenEmpty={unpriced ? 'The models in use have no known price.' : 'Nothing was spent in this period.'}
        />
      </div>
    </>
  );
}

const Failures = ({ times, tools, period }: ToolFailures & { period: Period }) => (
  <Chart
    title="Tool failures"
    times={times.map(({ from }) => nameOf(from, period))}
    series={[seriesOf(times, 'failed', 'Failed', 'bad'), seriesOf(times, 'unknown', 'Outcome unknown', 'warn')]}
    format={whole}
    whenEmpty="No tool failed in these runs."
  >
    {tools.length > 0 && (
      <dl class="facts">
        {tools.slice(0, TOOLS_SHOWN).map(({ tool, calls }) => (
          <Fact name={words(tool)}>{count(calls, 'call')}</Fact>
        ))}
      </dl>
    )}
  </Chart>
);
