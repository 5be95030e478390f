/** One card by itself: where a link from a chat leads. */
import type { ApprovalDetails, InboxItem, Me, OutcomeDetails } from '../../src/http/types';
import { get } from '../api';
import { link } from '../route';
import { Page } from '../ui/page';
import { Await } from '../ui/states';
import { LIVE_MS, useData } from '../use-data';
import { ItemCard, itemOfApproval } from './item-card';

type Found = { item: InboxItem; gone: boolean };

export async function findApproval(runId: string, id: string): Promise<Found> {
  const { approval, labels, closed } = await get<ApprovalDetails>(['runs', runId, 'approvals', id]);
  return { item: itemOfApproval(approval, labels), gone: Boolean(closed) };
}

export async function findOutcome(id: string): Promise<Found> {
  const { outcome, settlement } = await get<OutcomeDetails>(['outcomes', id]);
  const { runId, agent, labels, since } = outcome;
  return { item: { type: 'outcome', id, runId, agent, labels, since, outcome }, gone: Boolean(settlement) };
}

export function ItemPage({ title, me, find }: { title: string; me: Me; find: () => Promise<Found> }) {
  const found = useData(title, find, LIVE_MS);
  return (
    <Page narrow title={title} back={{ href: link(), label: 'Inbox' }}>
      <Await loaded={found}>{(each) => <ItemCard {...each} me={me} onChange={found.reload} />}</Await>
    </Page>
  );
}
