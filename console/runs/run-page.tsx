import { useState } from 'preact/hooks';
import type { InboxItem, Me, RunDetails } from '../../src/http/types';
import { get } from '../api';
import { cost, moment, words } from '../format';
import { itemOfApproval, RunCards } from '../inbox/item-card';
import { RunOutcomes } from '../inbox/run-outcomes';
import { linkBack } from '../route';
import { Page } from '../ui/page';
import { Await, Loading, Notice } from '../ui/states';
import { Fact, Labels } from '../ui/values';
import { LIVE_MS, useData } from '../use-data';
import type { Conversation, EntryOf } from './conversation';
import { EntryView } from './entries';
import { RequestDialog } from './request-dialog';
import { Composer, RunButtons } from './run-actions';
import { State } from './state';
import { useConversation } from './use-conversation';

const ENTRIES_AT_ONCE = 300;

export function RunPage({ me, id }: { me: Me; id: string }) {
  const loaded = useData(id, () => get<RunDetails>(['runs', id]), LIVE_MS);
  const run = loaded.data;
  return (
    <Page
      title={run?.task || 'Run'}
      back={{ href: linkBack('runs'), label: 'Runs' }}
      lead={
        run && (
          <>
            <State state={run.state} />
            {words(run.agent)}
          </>
        )
      }
      actions={run && <RunButtons run={run} onChange={loaded.reload} />}
    >
      <Await loaded={loaded}>
        {(run) => <Run run={run} me={{ ...me, actions: run.actions }} onChange={loaded.reload} />}
      </Await>
    </Page>
  );
}

function Run({ run, me, onChange }: { run: RunDetails; me: Me; onChange: () => void }) {
  const { conversation, isCutOff } = useConversation(run);
  const [shown, setShown] = useState(ENTRIES_AT_ONCE);
  const [inspected, setInspected] = useState<EntryOf<'step'>>();
  const { entries } = conversation;
  const waiting = waitingIn(run);
  const unknown = entries.filter((entry) => entry.type === 'call' && entry.result?.status === 'unknown');
  const isAsking = waiting.some(({ type }) => type === 'question');
  const onInspect = run.actions.includes('inspect') ? setInspected : undefined;
  return (
    <div class="run">
      <div class="stack">
        {entries.length > shown && (
          <button class="centred" onClick={() => setShown(shown + ENTRIES_AT_ONCE)}>
            Show earlier steps
          </button>
        )}
        {entries.length === 0 && !isCutOff && <Loading />}
        <ol class="conversation" aria-label="Conversation">
          {entries.slice(-shown).map((entry) => (
            <li key={entry.key} class={entry.runId === run.id ? undefined : 'nested'}>
              <EntryView entry={entry} runId={run.id} onInspect={onInspect} />
            </li>
          ))}
        </ol>
        {isCutOff && <Notice tone="warn">Live updates have stopped. Connecting again…</Notice>}
        <RunOutcomes runId={run.id} count={Math.max(unknown.length, run.unknownOutcomes ?? 0)} />
        <RunCards items={waiting} me={me} onChange={onChange} />
        <div hidden={Boolean(run.endedAt) || isAsking || !run.actions.includes('send')}>
          <Composer run={run} onChange={onChange} />
        </div>
      </div>
      <About run={run} spent={conversation.spent} />
      {inspected && (
        <RequestDialog runId={inspected.runId} step={inspected.step} onClose={() => setInspected(undefined)} />
      )}
    </div>
  );
}

const waitingIn = ({ approvals, waits, labels, task }: RunDetails): InboxItem[] => [
  ...approvals.map((approval) => itemOfApproval(approval, labels)),
  ...waits.filter((wait) => wait.type === 'question').map((question) => ({ ...question, question, labels, task })),
];

const About = ({ run, spent }: { run: RunDetails; spent: Conversation['spent'] }) => (
  <aside class="card stack" aria-label="About this run">
    <dl class="facts">
      <Fact name="Started">{moment(run.startedAt)}</Fact>
      {run.endedAt && <Fact name="Ended">{moment(run.endedAt)}</Fact>}
      <Fact name="Cost">{cost(spent)}</Fact>
      <Fact name="Steps">{spent.steps.toLocaleString('en')}</Fact>
      <Fact name="Tokens">{spent.tokens.toLocaleString('en')}</Fact>
      {Object.keys(run.labels ?? {}).length > 0 && (
        <Fact name="Labels">
          <Labels labels={run.labels} />
        </Fact>
      )}
      <Fact name="Id">{run.id}</Fact>
    </dl>
    {run.temporalUrl && (
      <a href={run.temporalUrl} target="_blank" rel="noreferrer">
        Inspect in the Temporal UI
      </a>
    )}
  </aside>
);
