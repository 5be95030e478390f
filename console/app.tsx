/** The frame, and which page goes into it. */
import { useEffect, useRef, useState } from 'preact/hooks';
import type { CountedPage, InboxItem, Me } from '../src/http/types';
import { get } from './api';
import { useHealth } from './health';
import { InboxPage } from './inbox/inbox-page';
import { findApproval, findOutcome, ItemPage } from './inbox/item-page';
import { OverviewPage } from './overview/overview-page';
import { EffectsPage } from './incident/effects-page';
import { PauseBanner, usePauses } from './incident/pause-banner';
import { PauseButton } from './incident/pause-button';
import { link, useRoute } from './route';
import { RunPage } from './runs/run-page';
import { RunsPage } from './runs/runs-page';
import { Icon } from './ui/icon';
import { Page } from './ui/page';
import { Await, Empty, OutOfDate } from './ui/states';
import { LIVE_MS, useData } from './use-data';

const CARDS_AT_ONCE = 25;
const MAX_CARDS = 1_000;
/** On other pages the inbox is only a number. */
const COUNT_MS = 30_000;

export function App() {
  const { path, query } = useRoute();
  const [section, id, subId] = path;
  const { trouble } = useHealth();
  const me = useData('me', () => get<Me>(['me']));
  const [limit, setLimit] = useState(CARDS_AT_ONCE);
  const inbox = useData(
    String(limit),
    () => get<CountedPage<InboxItem>>(['inbox'], { limit }),
    section ? COUNT_MS : LIVE_MS,
  );

  const pauses = usePauses(me.data);

  const main = useRef<HTMLElement>(null);
  const place = link(...path);
  const first = useRef(true);
  useEffect(() => {
    if (!first.current) main.current!.focus({ preventScroll: true });
    first.current = false;
  }, [place]);

  function page(me: Me) {
    if (!me.actions.includes('read'))
      return <Dead title="No access" text={`${me.id} ${whyNoAccess(me)}. Ask whoever runs it.`} />;
    if (!section) {
      return (
        <InboxPage
          me={me}
          inbox={inbox}
          onMore={limit < MAX_CARDS ? () => setLimit(limit + CARDS_AT_ONCE) : undefined}
        />
      );
    }
    if (section === 'runs') return id ? <RunPage key={place} me={me} id={id} /> : <RunsPage me={me} query={query} />;
    if (section === 'overview') return <OverviewPage query={query} />;
    if (section === 'effects') {
      if (me.actions.includes('list_effects')) return <EffectsPage me={me} query={query} />;
      return <Dead title="No access" text={`${me.id} may not list side effects. Ask whoever runs the console.`} />;
    }
    if (section === 'approvals' && id && subId)
      return <ItemPage key={place} title="Approval" me={me} find={() => findApproval(id, subId)} />;
    if (section === 'outcomes' && id)
      return <ItemPage key={place} title="Outcome" me={me} find={() => findOutcome(id)} />;
    return <Dead title="No such page" text="The link may have been cut short." />;
  }

  const current = section === 'runs' || section === 'effects' || section === 'overview' ? section : 'inbox';
  const tab = (name: typeof current) => ({
    href: name === 'inbox' ? link() : link(name),
    'aria-current': name === current ? ('page' as const) : undefined,
  });
  return (
    <>
      <header class="top">
        <button class="skip" onClick={() => main.current!.focus()}>
          Skip to the content
        </button>
        <div>
          <span class="brand">
            <Icon name="anchor" /> Holdfast
          </span>
          <nav aria-label="Pages">
            <a {...tab('inbox')}>
              Inbox{' '}
              {Boolean(inbox.data?.total) && <span class="pill info">{inbox.data!.total.toLocaleString('en')}</span>}
            </a>
            <a {...tab('runs')}>Runs</a>
            {me.data?.actions.includes('list_effects') && <a {...tab('effects')}>Side effects</a>}
            <a {...tab('overview')}>Overview</a>
          </nav>
          <span class="user small muted">{me.data?.id}</span>
          {me.data?.actions.includes('pause') && <PauseButton me={me.data} onChange={pauses.reload} />}
        </div>
      </header>
      <PauseBanner pauses={pauses} />
      <main ref={main} tabIndex={-1}>
        {me.data ? (
          page(me.data)
        ) : (
          <Page narrow title="Console">
            <Await loaded={me}>{() => null}</Await>
          </Page>
        )}
      </main>
      {me.data && trouble && <OutOfDate error={trouble} />}
    </>
  );
}

const Dead = ({ title, text }: { title: string; text: string }) => (
  <Page narrow title="Console">
    <Empty icon="warning" title={title}>
      <p>{text}</p>
    </Empty>
  </Page>
);

const whyNoAccess = ({ labels }: Me) =>
  labels !== 'all' && Object.keys(labels).length === 0
    ? 'has no labels, and so can see no runs in the console'
    : 'may not use the console';
