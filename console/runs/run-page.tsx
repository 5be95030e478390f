import type { ComponentChildren } from 'preact';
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
import { AftermathCard } from './aftermath';
import { Composer } from './composer';
import type { Conversation, EntryOf } from './conversation';
import { EntryView } from './entries';
import { RequestDialog } from './request-dialog';
import { CancelButton } from './run-actions';
import { State } from './state';
import { useConversation } from './use-conversation';
import { useOpenAtEnd } from './use-open-at-end';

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
  const column = useOpenAtEnd(entries.length > 0);
  const stillness = whyStill(run, conversation);
  return (
    <div class="run">
      <div class="stack" ref={column}>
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
        {stillness && <Notice tone="warn">{stillness}</Notice>}
        <RunOutcomes runId={run.id} count={Math.max(unknown.length, run.unknownOutcomes ?? 0)} />
        {run.endedAt && conversation.phase === 'ended' && (
          <AftermathCard key={run.executionId} run={run} conversation={conversation} onChange={onChange} />
        )}
        <RunCards items={waiting} me={me} onChange={onChange} />
        {run.actions.includes('send') && (
          <Composer run={run} conversation={conversation} isAsking={isAsking} onChange={onChange} />
        )}
      </div>
      <About run={run} spent={conversation.spent}>
        {!run.endedAt && conversation.phase !== 'undoing' && run.actions.includes('cancel') && (
          <CancelButton run={run} onChange={onChange} />
        )}
      </About>
      {inspected && (
        <RequestDialog runId={inspected.runId} step={inspected.step} onClose={() => setInspected(undefined)} />
      )}
    </div>
  );
}

const STANDSTILLS = {
  no_worker: 'This run stands still, because no worker has picked it up. It goes on when one is running and has room.',
  worker_fails: 'This run stands still, because its worker cannot go on with it. Tell whoever runs the workers.',
};

/** The reasons that no entry or card gives. */
function whyStill({ endedAt, standstill, state }: RunDetails, { phase }: Conversation): string | undefined {
  if (endedAt) return undefined;
  if (standstill) return [STANDSTILLS[standstill.because], standstill.detail].filter(Boolean).join('\n');
  if (phase === 'cancelling') return 'This run is being cancelled. An action that has begun finishes first.';
  if (phase === 'undoing') return 'What this run did is being undone.';
  return state === 'queued'
    ? 'This run waits for its turn, behind an earlier run of the same conversation.'
    : undefined;
}

const waitingIn = ({ approvals, waits, labels, task }: RunDetails): InboxItem[] => [
  ...approvals.map((approval) => itemOfApproval(approval, labels)),
  ...waits.filter((wait) => wait.type === 'question').map((question) => ({ ...question, question, labels, task })),
];

const About = ({
  run,
  spent,
  children,
}: {
  run: RunDetails;
  spent: Conversation['spent'];
  children: ComponentChildren;
}) => (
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
    {children}
  </aside>
);
