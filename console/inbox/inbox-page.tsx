import type { CountedPage, InboxItem, Me } from '../../src/http/types';
import { Page } from '../ui/page';
import { Await, Empty } from '../ui/states';
import type { Loaded } from '../use-data';
import { ItemCard } from './item-card';
import { useKept } from './use-kept';

interface InboxProps {
  me: Me;
  inbox: Loaded<CountedPage<InboxItem>>;
  /** Absent when no more can be shown. */
  onMore?: () => void;
}

export function InboxPage({ me, inbox, onMore }: InboxProps) {
  const items = inbox.data?.items ?? [];
  const { shown, clearFinished } = useKept(items);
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
      actions={finished > 0 && <button onClick={clearFinished}>Clear {finished} finished</button>}
    >
      <Await loaded={inbox}>
        {({ total }) => (
          <div class="stack">
            {shown.map(({ key, item, gone }) => (
              <ItemCard key={key} item={item} gone={gone} me={me} onChange={inbox.reload} />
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
