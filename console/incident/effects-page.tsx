/** What the agents have done to the world, over all runs. */
import { useState } from 'preact/hooks';
import type { Effects, ListedEffect, Me } from '../../src/http/types';
import { get, urlOf } from '../api';
import { moment } from '../format';
import { link, showWith } from '../route';
import { AgentField } from '../runs/new-run';
import { FilterForm, LabelField, tidyLabel, TimeField } from '../ui/filters';
import { Page } from '../ui/page';
import { Await, Empty } from '../ui/states';
import { useData } from '../use-data';
import { EffectList, Incomplete } from './effect-list';
import { agentsOf, ToolField } from './scope';
import { UndoDialog } from './undo-dialog';

type Filter = Record<'tool' | 'agent' | 'label' | 'since' | 'until', string>;

const MAX_UNDONE_AT_ONCE = 1_000;

const queryOf = (filter: Filter) => ({ ...filter, label: tidyLabel(filter.label) });

export function EffectsPage({ me, query }: { me: Me; query: URLSearchParams }) {
  const given = (name: string) => query.get(name) ?? '';
  const filter = {
    tool: given('tool'),
    agent: given('agent'),
    label: given('label'),
    since: given('since'),
    until: given('until'),
  };
  const exports = Object.entries({ effects: 'side effects', decisions: 'decisions' }).map(([file, name]) => (
    <a class="export" href={urlOf([`${file}.csv`], queryOf(filter))} download>
      Export {name} (CSV)
    </a>
  ));
  return (
    <Page title="Side effects" lead="What the agents have changed, newest first" actions={exports}>
      <FilterForm page="effects" filter={filter}>
        <ToolField />
        <AgentField agents={agentsOf(me)} />
        <LabelField />
        <TimeField name="since" label="From" />
        <TimeField name="until" label="Before" />
      </FilterForm>
      <List key={query.toString()} me={me} filter={filter} after={given('after')} />
    </Page>
  );
}

function List({ me, filter, after }: { me: Me; filter: Filter; after: string }) {
  const effects = useData('effects', () => get<Effects>(['effects'], { ...queryOf(filter), after }));
  const [undoing, setUndoing] = useState<ListedEffect | 'all'>();
  const isFiltered = Object.values(filter).some(Boolean) || after;
  const toUndo = async (which: ListedEffect | 'all'): Promise<Effects> =>
    which === 'all'
      ? get(['effects'], { ...queryOf(filter), undoable: 'true', limit: MAX_UNDONE_AT_ONCE })
      : { items: [which], isIncomplete: false };
  return (
    <>
      <Await loaded={effects}>
        {({ items, next, keptSince, isIncomplete }) => (
          <>
            {isIncomplete && <Incomplete />}
            <div class="list-head">
              <p class="small muted">
                {keptSince &&
                  `Runs are kept only for a while, so what happened before ${moment(keptSince)} may be missing.`}
              </p>
              {items.length > 0 && me.actions.includes('undo_effects') && (
                <button onClick={() => setUndoing('all')}>Undo all that match</button>
              )}
            </div>
            {items.length > 0 ? (
              <EffectList effects={items} onUndo={setUndoing} />
            ) : (
              <Empty icon="list" title={isFiltered ? 'No side effect matches' : 'No side effects yet'}>
                {isFiltered && <a href={link('effects')}>Show all side effects</a>}
              </Empty>
            )}
            <div class="buttons centred">
              {after && <button onClick={() => showWith('effects', filter)}>Newest side effects</button>}
              {next && (
                <button onClick={() => showWith('effects', { ...filter, after: next })}>Older side effects</button>
              )}
            </div>
          </>
        )}
      </Await>
      {undoing && (
        <UndoDialog load={() => toUndo(undoing)} onChange={effects.reload} onClose={() => setUndoing(undefined)} />
      )}
    </>
  );
}
