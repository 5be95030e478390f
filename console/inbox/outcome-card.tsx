import { useState } from 'preact/hooks';
import type { Reconciliation, Settlement } from '../../src/client';
import type { OutcomeDetails } from '../../src/http/types';
import { get } from '../api';
import { revealed, words } from '../format';
import { link } from '../route';
import { ErrorNotice, Notice } from '../ui/states';
import { Fact, Value } from '../ui/values';
import { useData } from '../use-data';
import { refusalOf, usePost } from '../use-post';
import { decisionReport } from '../wording';
import { Card, GONE, type ItemProps, NotAllowed, Origin, tooLate } from './card';
import { FindingForm } from './finding-form';

const OF_CALL = {
  title: (tool: string) => `Did “${tool}” go through?`,
  advice: 'It may or may not have happened. Please look it up before you answer.',
  happened: { button: 'It happened', consequence: 'You confirm that it went through.' },
  not_happened: {
    button: 'It did not happen',
    consequence: 'You confirm that it did not go through, and no longer can. An agent may then try it again.',
  },
};

const OF_UNDO: typeof OF_CALL = {
  title: (tool) => `Was “${tool}” undone?`,
  advice: 'It was done, and undoing it may or may not have worked. Please look it up before you answer.',
  happened: { button: 'It still stands', consequence: 'You confirm that it was not undone.' },
  not_happened: {
    button: 'It was undone',
    consequence: 'You confirm that it was undone. An agent may then do it again.',
  },
};

export function OutcomeCard({ item, me, gone, onChange }: ItemProps<'outcome'>) {
  const { tool, args, cause, undo } = item.outcome;
  const path = ['outcomes', item.id];
  const wording = undo ? OF_UNDO : OF_CALL;
  const poster = usePost();
  const [form, setForm] = useState<Settlement['type']>();
  const [found, setFound] = useState<Reconciliation>();
  const details = useData(Boolean(gone) && item.id, () => get<OutcomeDetails>(path));

  const earlier = refusalOf(poster)?.settlement;
  const settlement = details.data?.settlement ?? (found?.type === 'unknown' ? undefined : found);
  const ending = settlement ? decisionReport(settlement) : gone ? GONE : undefined;

  async function settle(finding: Settlement) {
    if (await poster.send(path, finding)) setFound({ ...finding, by: me.id });
    onChange();
  }
  async function reconcile() {
    setFound(await poster.send<Reconciliation>([...path, 'reconcile'], {}));
    onChange();
  }
  function open(next: typeof form) {
    poster.forgetError();
    setForm(next);
  }

  const answer = form ? (
    <FindingForm
      type={form}
      consequence={wording[form].consequence}
      poster={poster}
      onSubmit={settle}
      onClose={() => open(undefined)}
    />
  ) : (
    <>
      <ErrorNotice error={poster.error} />
      <div class="buttons actions">
        <button onClick={() => open('happened')}>{wording.happened.button}</button>
        <button onClick={() => open('not_happened')}>{wording.not_happened.button}</button>
        {!undo && (
          <button aria-disabled={poster.busy} onClick={() => void reconcile()}>
            Ask the tool
          </button>
        )}
      </div>
    </>
  );

  return (
    <Card
      item={item}
      kind={{ tone: 'warn', text: 'Unknown outcome' }}
      title={wording.title(words(tool))}
      href={link(...path)}
      finished={earlier ? tooLate(decisionReport(earlier)) : ending}
      progress={found?.type === 'unknown' ? { tone: 'plain', text: `The tool cannot tell. ${found.cause}` } : undefined}
      answer={me.actions.includes('settle') ? answer : <NotAllowed />}
    >
      <Notice tone="warn">{wording.advice}</Notice>
      <Value value={args} />
      <dl class="facts origin">
        <Origin item={item} />
        <Fact name="Agent">{words(item.agent)}</Fact>
        <Fact name="What went wrong">{revealed(cause)}</Fact>
      </dl>
    </Card>
  );
}
