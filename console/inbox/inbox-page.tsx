import { useEffect, useState } from 'preact/hooks';
import type { CountedPage, InboxItem, Me } from '../../src/http/types';
import { Page } from '../ui/page';
import { Await, Empty } from '../ui/states';
import type { Loaded } from '../use-data';
import { ItemCard } from './item-card';

interface InboxProps {
  me: Me;
  inbox: Loaded<CountedPage<InboxItem>>;
  /** Absent when no more can be shown. */
  onMore?: () => void;
}

interface Shown {
  item: InboxItem;
  gone: boolean;
}

const MAX_FINISHED = 50;

const keyOf = ({ runId, id }: InboxItem) => `${id} ${runId}`;

/** Cards keep their places, and new ones go below, so that nothing moves under a pointer that is about to click. */
function merged(before: Shown[], items: InboxItem[]): Shown[] {
  const all = new Map(before.map(({ item }) => [keyOf(item), { item, gone: true }]));
  for (const item of items) all.set(keyOf(item), { item, gone: false });
  const shown = [...all.values()];
  const dropped = new Set(shown.filter(({ gone }) => gone).slice(0, -MAX_FINISHED));
  return shown.filter((each) => !dropped.has(each));
}

export function InboxPage({ me, inbox, onMore }: InboxProps) {
  const items = inbox.data?.items ?? [];
  const [kept, setKept] = useState<Shown[]>([]);
  const shown = merged(kept, items);
  useEffect(() => setKept((before) => merged(before, items)), [inbox.data]);
  const finished = shown.length - items.length;
  const total = inbox.data?.total;

  return (
    <Page
      narrow
      title="Inbox"
      lead={
        <span role="status">
          {total
            ? `${total.toLocaleString('en')} waiting, oldest first`
            : total === 0
              ? 'Nothing is waiting'
              : 'Looking…'}
        </span>
      }
      actions={finished > 0 && <button onClick={() => setKept(merged([], items))}>Clear {finished} finished</button>}
    >
      <Await loaded={inbox}>
        {({ total }) => (
          <div class="stack">
            {shown.map(({ item, gone }) => (
              <ItemCard key={keyOf(item)} item={item} gone={gone} me={me} onChange={inbox.reload} />
            ))}
            {total === 0 && (
              <Empty icon="check" title="You are all caught up">
                <p>When an agent needs an approval or an answer, it appears here by itself.</p>
              </Empty>
            )}
            {total > items.length && (
              <button class="centred" disabled={!onMore} onClick={onMore}>
                Show more of the other {(total - items.length).toLocaleString('en')}
              </button>
            )}
          </div>
        )}
      </Await>
    </Page>
  );
}
