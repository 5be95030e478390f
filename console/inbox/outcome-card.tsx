import { useState } from 'preact/hooks';
import type { Reconciliation, Settlement } from '../../src/client';
import type { OutcomeDetails } from '../../src/http/types';
import { get } from '../api';
import { words } from '../format';
import { link } from '../route';
import { ErrorNotice, Notice } from '../ui/states';
import { Arguments } from '../ui/arguments';
import { Fact } from '../ui/values';
import { useData } from '../use-data';
import { refusalOf, usePost } from '../use-post';
import { Card, GONE, type ItemProps, NotAllowed, Origin } from './card';
import { FindingForm, FoundResult } from './finding-form';
import { findingReport, plainCause, wordingOf } from './outcome-wording';

export function OutcomeCard({ item, me, gone, onChange }: ItemProps<'outcome'>) {
  const { outcome } = item;
  const path = ['outcomes', item.id];
  const wording = wordingOf(outcome);
  const poster = usePost();
  const [form, setForm] = useState<Settlement['type']>();
  const [given, setGiven] = useState<Settlement>();
  const [checked, setChecked] = useState<Reconciliation>();
  // A listing has neither the settlement nor whether the tool can be asked.
  const details = useData(String(gone), () => get<OutcomeDetails>(path));

  const own = given ?? (checked?.type === 'unknown' ? undefined : checked);
  const settlement = details.data?.settlement ?? refusalOf(poster)?.settlement ?? own;
  const ending = settlement ? findingReport(outcome, settlement) : gone ? GONE : undefined;

  async function settle(finding: Settlement) {
    if (await poster.send(path, finding)) setGiven({ ...finding, by: me.id });
    onChange();
  }
  async function askTool() {
    const found = await poster.send<Reconciliation>([...path, 'reconcile'], {});
    if (found) setChecked(found);
    onChange();
  }
  function open(next: typeof form) {
    poster.forgetError();
    setForm(next);
  }

  const answer = form ? (
    <FindingForm
      type={form}
      draft={item.id}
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
        {details.data?.canReconcile && (
          <button aria-disabled={poster.busy} onClick={() => void askTool()}>
            Ask the tool
          </button>
        )}
      </div>
    </>
  );

  return (
    <Card
      item={item}
      kind={{ tone: 'warn', text: settlement ? 'Settled outcome' : 'Unknown outcome' }}
      title={wording.title(words(outcome.tool))}
      href={link(...path)}
      poster={poster}
      taken={given}
      finished={ending}
      progress={
        checked?.type === 'unknown'
          ? { tone: 'plain', text: `The tool cannot tell. ${plainCause(checked.cause)}` }
          : undefined
      }
      answer={me.actions.includes('settle') ? answer : <NotAllowed />}
    >
      {!settlement && <Notice tone="warn">{wording.advice}</Notice>}
      <Arguments call={outcome} args={outcome.args} />
      <dl class="facts origin">
        <Origin item={item} />
        <Fact name="Agent">{words(item.agent)}</Fact>
        <Fact name="What went wrong">{plainCause(outcome.cause)}</Fact>
        <FoundResult of={settlement} />
      </dl>
    </Card>
  );
}
