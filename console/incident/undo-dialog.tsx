/** Shows what an undo would reverse, asks, and then says what became of each side effect. */
import { useRef, useState } from 'preact/hooks';
import type { Effects, EffectsUndone, ListedEffect } from '../../src/http/types';
import { count, moment, words } from '../format';
import { Dialog } from '../ui/dialog';
import { Form } from '../ui/form';
import { Await, Notice, Result } from '../ui/states';
import { useData } from '../use-data';
import { usePost } from '../use-post';
import { EffectList, Incomplete } from './effect-list';

interface UndoProps {
  load: () => Promise<Effects>;
  onChange: () => void;
  onClose: () => void;
}

/** A row that has numbers asks the server for its tool's schema. */
const ROWS_AT_ONCE = 25;

export function UndoDialog({ load, onChange, onClose }: UndoProps) {
  // The rows are loaded once, so that what is undone is what the person has read.
  const shown = useRef<Effects | undefined>(undefined);
  const effects = useData('undo', async () => (shown.current ??= await load()));
  const poster = usePost();
  const [report, setReport] = useState<EffectsUndone>();
  /** Those that the first undo has left standing for another run's sake, once the person asks about them. */
  const [reliedOn, setReliedOn] = useState<Effects>();
  async function undo(items: ListedEffect[]) {
    const body = { ids: items.map(({ id }) => id), evenIfReliedOn: reliedOn !== undefined };
    const answer = await poster.send<EffectsUndone>(['effects', 'undo'], body);
    if (answer) setReport(answer);
    onChange();
  }
  function askAgain(items: ListedEffect[]) {
    setReliedOn({ items, isIncomplete: false });
    setReport(undefined);
  }
  const question = ({ items, next, isIncomplete }: Effects) =>
    items.length === 0 ? (
      <Result onClose={onClose}>
        {isIncomplete && <Incomplete />}
        <p>None of these side effects can be undone.</p>
      </Result>
    ) : (
      <Form
        poster={poster}
        submit={`Undo ${count(items.length, 'side effect')}`}
        danger
        onSubmit={() => undo(items)}
        onClose={onClose}
      >
        <p>
          This reverses what was done {periodOf(items)}. What has no undo, or is not known to have happened, is left
          out.
        </p>
        {reliedOn && <Notice tone="warn">Other runs were told that these are done, and may have built on them.</Notice>}
        {isIncomplete && <Incomplete />}
        {next && <Notice tone="warn">More match. These are the newest, so undo again afterwards for the rest.</Notice>}
        <Sums effects={items} />
        <Rows effects={items} />
        {poster.busy && <p role="status">Undoing. This can take a while.</p>}
      </Form>
    );
  return (
    <Dialog wide title={report ? 'What became of them' : 'Undo these side effects?'} onClose={onClose}>
      {report ? (
        <Outcome report={report} onInsist={askAgain} onClose={onClose} />
      ) : (
        <Await loaded={effects}>{(loaded) => question(reliedOn ?? loaded)}</Await>
      )}
    </Dialog>
  );
}

function periodOf(newestFirst: ListedEffect[]): string {
  const [from, to] = [moment(newestFirst.at(-1)!.time), moment(newestFirst[0]!.time)];
  return from === to ? `on ${from}` : `between ${from} and ${to}`;
}

interface OutcomeProps {
  report: EffectsUndone;
  onInsist: (reliedOn: ListedEffect[]) => void;
  onClose: () => void;
}

function Outcome({ report: { undone, standing, unknown }, onInsist, onClose }: OutcomeProps) {
  const reliedOn = standing.filter(({ isReliedOn }) => isReliedOn);
  const groups = { 'Not known whether it stands': unknown, 'Still stands': standing, Undone: undone };
  return (
    <Result onClose={onClose}>
      <Notice tone={standing.length + unknown.length > 0 ? 'warn' : 'good'}>
        {undone.length} undone, {standing.length} still standing, {unknown.length} not known.
      </Notice>
      {Object.entries(groups).map(
        ([title, effects]) =>
          effects.length > 0 && (
            <section class="field" aria-label={title}>
              <h3>{title}</h3>
              <Sums effects={effects} />
              <Rows effects={effects} startsOpen={effects !== undone} />
            </section>
          ),
      )}
      {reliedOn.length > 0 && (
        <div class="buttons">
          <button onClick={() => onInsist(reliedOn)}>Also undo what another run was told is done</button>
        </div>
      )}
    </Result>
  );
}

function Sums({ effects }: { effects: ListedEffect[] }) {
  const tools = [...new Set(effects.map(({ tool }) => tool))].sort();
  return (
    <table>
      <thead>
        <tr>
          <th>Tool</th>
          <th class="number">Calls</th>
          <th class="number">Sum of amounts</th>
        </tr>
      </thead>
      <tbody>
        {tools.map((tool) => {
          const calls = effects.filter((effect) => effect.tool === tool);
          const amounts = calls.flatMap(({ amount }) => amount ?? []);
          const sum = amounts.reduce((total, amount) => total + amount, 0);
          return (
            <tr>
              <td>{words(tool)}</td>
              <td class="number">{calls.length.toLocaleString('en')}</td>
              <td class="number">
                {amounts.length > 0 ? sum.toLocaleString('en', { maximumFractionDigits: 8 }) : 'None'}
              </td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}

function Rows({ effects, startsOpen = effects.length === 1 }: { effects: ListedEffect[]; startsOpen?: boolean }) {
  const [limit, setLimit] = useState(startsOpen ? ROWS_AT_ONCE : 0);
  const hasMore = limit < effects.length;
  return (
    <>
      {limit > 0 && <EffectList effects={effects.slice(0, limit)} />}
      {(effects.length > ROWS_AT_ONCE || !startsOpen) && (
        <div class="buttons">
          <button type="button" class="quiet" onClick={() => setLimit(hasMore ? limit + ROWS_AT_ONCE : 0)}>
            {!hasMore ? 'Hide them' : limit === 0 ? 'Show each' : 'Show more'}
          </button>
        </div>
      )}
    </>
  );
}
