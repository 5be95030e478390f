/** What waits for a person, across runs. */
import { z } from 'zod';
import type { AgentClient, ListedOutcome, RunFilter, RunSummary } from '../../client';
import { subjectOf } from '../access';
import { filterOf, filterQuery, pageOf, pageQuery } from '../listing';
import { type Call, route } from '../route';
import * as schemas from '../schemas';
import type { CountedPage, InboxItem } from '../types';

const query = z.strictObject({ ...filterQuery, ...pageQuery });

function itemsOfRun({ id: runId, agent, task, labels, approvals = [], waits = [] }: RunSummary): InboxItem[] {
  const run = { runId, agent, task, labels };
  const questions = waits.filter((wait) => wait.type === 'question');
  return [
    ...approvals.map((approval) => ({ type: 'approval', id: approval.id, since: approval.requestedAt, approval })),
    ...questions.map((question) => ({ type: 'question', id: question.id, since: question.since, question })),
  ].map((item) => ({ ...item, ...run }) as InboxItem);
}

function itemOfOutcome(outcome: ListedOutcome): InboxItem {
  const { id, runId, agent, labels, since } = outcome;
  return { type: 'outcome', id, runId, agent, labels, since, outcome };
}

const ofRuns = async (client: AgentClient, filter: RunFilter) => (await client.waiting(filter)).flatMap(itemsOfRun);
const ofOutcomes = async (client: AgentClient, filter: RunFilter) =>
  (await client.unknownOutcomes(filter)).map(itemOfOutcome);

async function pageFrom<Item extends InboxItem>(
  { access, query: which }: Pick<Call<string, z.output<typeof query>>, 'access' | 'query'>,
  find: (filter: RunFilter) => Promise<Item[]>,
): Promise<CountedPage<Item>> {
  const filter = filterOf(access, which);
  const found = filter ? await find(filter) : [];
  return pageOf(await access.readable(found, (item) => subjectOf({ ...item, id: item.runId })), which);
}

const inbox = route({
  method: 'get',
  path: '/inbox',
  summary: 'Approvals, questions and unknown outcomes, oldest first',
  action: 'read',
  query,
  response: schemas.countedPage(schemas.inboxItem),
  handle: (call) =>
    pageFrom(call, async (filter) =>
      (await Promise.all([ofRuns(call.client, filter), ofOutcomes(call.client, filter)])).flat(),
    ),
});

const approvals = route({
  method: 'get',
  path: '/approvals',
  summary: 'Pending approvals, oldest first',
  action: 'read',
  query,
  response: schemas.countedPage(schemas.approval),
  async handle(call) {
    const page = await pageFrom(call, async (filter) =>
      (await ofRuns(call.client, filter)).filter((item) => item.type === 'approval'),
    );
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
    const page = await pageFrom(call, async (filter) =>
      (await ofOutcomes(call.client, filter)).filter((item) => item.type === 'outcome'),
    );
    return { ...page, items: page.items.map(({ outcome }) => outcome) };
  },
});

export const inboxRoutes = [inbox, approvals, outcomes];
