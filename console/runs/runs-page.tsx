import { useState } from 'preact/hooks';
import type { Me, Runs } from '../../src/http/types';
import { get } from '../api';
import { cost, count, moment, words } from '../format';
import { link, showWith } from '../route';
import { FilterForm, LabelField, tidyLabel } from '../ui/filters';
import { Page } from '../ui/page';
import { Await, Empty } from '../ui/states';
import { Ago } from '../ui/time';
import { Labels } from '../ui/values';
import { useData } from '../use-data';
import { STATES } from '../wording';
import { AgentField, NewRun } from './new-run';
import { State } from './state';

type Filter = Record<'search' | 'state' | 'agent' | 'label', string>;

/** Each refresh is a listing, of which Temporal allows a namespace few. */
const REFRESH_MS = 10_000;

export function RunsPage({ me, query }: { me: Me; query: URLSearchParams }) {
  const [isStarting, setStarting] = useState(false);
  const given = (name: string) => query.get(name) ?? '';
  const filter = { search: given('search'), state: given('state'), agent: given('agent'), label: given('label') };
  const start = me.actions.includes('start') && (
    <button class="primary" onClick={() => setStarting(true)}>
      New run
    </button>
  );
  return (
    <Page title="Runs" lead="What the agents are doing and have done, newest first" actions={start}>
      <Filters me={me} filter={filter} />
      <List key={query.toString()} filter={filter} after={given('after')} />
      {isStarting && <NewRun me={me} onClose={() => setStarting(false)} />}
    </Page>
  );
}

function Filters({ me, filter }: { me: Me; filter: Filter }) {
  return (
    <FilterForm page="runs" filter={filter}>
      <label class="field">
        <span>Search</span>
        <input
          name="search"
          type="search"
          placeholder="Id, or words of the task"
          maxLength={900}
          autocapitalize="off"
        />
      </label>
      <label class="field">
        <span>State</span>
        <select name="state">
          <option value="">Any</option>
          {Object.entries(STATES).map(([state, { text }]) => (
            <option value={state}>{text}</option>
          ))}
        </select>
      </label>
      <AgentField agents={me.agents} />
      <LabelField />
    </FilterForm>
  );
}

function List({ filter, after }: { filter: Filter; after: string }) {
  const label = tidyLabel(filter.label);
  const search = filter.search.trim();
  const everyMs = search || after ? undefined : REFRESH_MS;
  const runs = useData('runs', () => get<Runs>(['runs'], { ...filter, search, label, after }), everyMs);
  const isFiltered = Object.values(filter).some(Boolean) || after;
  const nothing = isFiltered ? (
    <Empty icon="list" title="No run matches">
      <a href={link('runs')}>Show all runs</a>
    </Empty>
  ) : (
    <Empty icon="list" title="No runs yet">
      <p>Each task that an agent takes on is listed here.</p>
    </Empty>
  );
  return (
    <Await loaded={runs}>
      {({ items, next, searched }) => (
        <>
          {searched && <Searched {...searched} />}
          {items.length === 0 ? (
            nothing
          ) : (
            <ul class="card runs">
              {items.map((run) => (
                <Row key={run.id} run={run} />
              ))}
            </ul>
          )}
          <div class="buttons centred">
            {after && <button onClick={() => showWith('runs', filter)}>Newest runs</button>}
            {next && <button onClick={() => showWith('runs', { ...filter, after: next })}>Older runs</button>}
          </div>
        </>
      )}
    </Await>
  );
}

const Searched = ({ runs, since, partial }: NonNullable<Runs['searched']>) => (
  <p class="small muted" role="status">
    Searched {partial && 'the newest '}
    {count(runs, 'run')}
    {since && `, back to ${moment(since)}`}.{' '}
    {partial ? 'To find an older one, give its whole id or add a filter.' : 'That is all of them.'}
  </p>
);

const Row = ({ run }: { run: Runs['items'][number] }) => (
  <li>
    <a href={link('runs', run.id)}>
      <State state={run.state} />
      <div class="what">
        <div class="task">{run.task || run.id}</div>
        <div class="about small muted">
          {words(run.agent)}
          {run.isSubAgent && <span class="pill plain">Sub-agent</span>}
          <Labels labels={run.labels} />
          {Boolean(run.unknownOutcomes) && <span class="pill warn">Had an unknown outcome</span>}
        </div>
      </div>
      <div class="when small muted">
        <Ago at={run.startedAt} />
        {run.usage && !run.usage.unpriced && (
          <span>
            {cost(run.usage)}
            {run.isSubAgent && run.endedAt ? ' of its caller’s' : !run.endedAt && ' so far'}
          </span>
        )}
      </div>
    </a>
  </li>
);
