/** What waits for a person, across runs. */
import { z } from 'zod';
import type { InboxEntry } from '../../client';
import { subjectOf } from '../access';
import { filterOf, filterQuery, pageOf, pageQuery } from '../listing';
import { type Call, route } from '../route';
import * as schemas from '../schemas';
import type { InboxItem } from '../types';

const query = z.strictObject({ ...filterQuery, ...pageQuery });

type Type = InboxItem['type'];

/** Without `type`, of all types. */
async function pageFrom<Of extends Type = Type>(
  { client, access, closed, query: which }: Call<string, z.output<typeof query>>,
  type?: Of,
) {
  const filter = filterOf(access, which);
  const open = (filter ? await client.inbox(filter) : []).filter(
    (item): item is Extract<InboxEntry, { type: Of }> => (!type || item.type === type) && !closed.has(item),
  );
  const readable = await access.readable(open, ({ runId, agent, labels }) => subjectOf({ id: runId, agent, labels }));
  return pageOf(readable, which);
}

const inbox = route({
  method: 'get',
  path: '/inbox',
  summary: 'Approvals, questions and unknown outcomes, oldest first',
  action: 'read',
  query,
  response: schemas.countedPage(schemas.inboxItem),
  handle: (call) => pageFrom(call),
});

const approvals = route({
  method: 'get',
  path: '/approvals',
  summary: 'Pending approvals, oldest first',
  action: 'read',
  query,
  response: schemas.countedPage(schemas.approval),
  async handle(call) {
    const page = await pageFrom(call, 'approval');
    return { ...page, items: page.items.map(({ approval }) => approval) };
  },
});

const outcomes = route({
  method: 'get',
  path: '/outcomes',
  summary: 'Unknown outcomes that nobody has settled, oldest first',
  action: 'read',
  query,
  response: schemas.countedPage(schemas.outcome),
  async handle(call) {
    const page = await pageFrom(call, 'outcome');
    return { ...page, items: page.items.map(({ outcome }) => outcome) };
  },
});

export const inboxRoutes = [inbox, approvals, outcomes];
