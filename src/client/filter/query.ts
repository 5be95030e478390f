/**
 * Has the server leave out what cannot match a filter. The caller checks the rest: a workflow that began before an
 * attribute was registered lacks it, so it is always listed. Only plain text and hashes go into a query.
 */
import { isGrpcServiceError } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { isPlain, type RunPhase, SEARCH_ATTRIBUTES, termsOf, WORKFLOWS } from '../../protocol';
import type { Description, Server } from '../transport/server';
import type { RunFilter } from './filter';
import { labelClauses, mayHave } from './label-terms';
import { listPage, type Pace } from './requests';

/** With `orState`, the open runs in that state are listed too. */
export type ListingFilter = RunFilter & { orState?: RunPhase };

const INVALID_ARGUMENT = 3;
/** An attribute that is registered later is used after this long. */
const REFUSAL_MS = 60_000;
const IDS_IN_QUERY = 100;

/** For each client, the sets of attributes that its namespace has refused a query for. */
const refusals = new WeakMap<Server, LRUCache<string, true>>();

const attributesIn = (query: string): string =>
  Object.values(SEARCH_ATTRIBUTES)
    .filter((name) => query.includes(`(${name} = `))
    .join();

const CLOSED_AS: Partial<Record<RunPhase, string[]>> = {
  completed: ['Completed'],
  stopped: ['Completed'],
  cancelled: ['Canceled'],
  failed: ['Failed', 'Terminated', 'TimedOut'],
};

/** The executions that a run has continued from tell when it started. */
const statusOf = (state: RunPhase) =>
  `(${['Running', 'ContinuedAsNew', ...(CLOSED_AS[state] ?? [])].map((status) => `ExecutionStatus = '${status}'`).join(' OR ')})`;

/** For a namespace with all attributes, for one with those of release 0.1, and for one with none. */
function queriesOf(server: Server, base: string, { agent, state, orState, labels, thread }: ListingFilter): string[] {
  const builtIn = state ? [base, statusOf(state)] : [base];
  const ofAgent = agent && isPlain(agent) ? [mayHave(SEARCH_ATTRIBUTES.agent, agent)] : [];
  // A terminated run keeps the state that it last had.
  const states = [state, orState].flatMap((each) => (each ? mayHave(SEARCH_ATTRIBUTES.state, each) : []));
  const ofState = state ? [`(ExecutionStatus != 'Running' OR ${states.join(' OR ')})`] : [];
  const ofThread = termsOf({ thread }).map((term) => mayHave(SEARCH_ATTRIBUTES.labels, term));
  const ofTags = [...labelClauses(server.temporal, labels), ...ofThread];
  const narrowestFirst = [
    [...builtIn, ...ofAgent, ...ofState, ...ofTags],
    [...builtIn, ...ofAgent, ...ofState],
    builtIn,
  ];
  return [...new Set(narrowestFirst.map((clauses) => clauses.join(' AND ')))];
}

/** The executions that match the query `base` and may match `filter`. */
export async function* candidates(
  server: Server,
  base: string,
  filter: ListingFilter = {},
  pace?: Pace,
): AsyncGenerator<Description['info']> {
  const refused = refusals.get(server) ?? new LRUCache({ max: 10, ttl: REFUSAL_MS });
  refusals.set(server, refused);
  const queries = queriesOf(server, base, filter).filter(
    (query, index, all) => index === all.length - 1 || !refused.has(attributesIn(query)),
  );
  let nextPageToken: Uint8Array | undefined;
  for (;;) {
    const page = await listPage(server, queries[0]!, nextPageToken, pace).catch((error: unknown) => {
      const namesUnknownAttribute = isGrpcServiceError(error) && Number(error.code) === INVALID_ARGUMENT;
      if (!namesUnknownAttribute || nextPageToken || queries.length === 1) throw error;
      refused.set(attributesIn(queries.shift()!), true);
    });
    if (!page) continue;
    yield* page.executions;
    if (!page.nextPageToken?.length) return;
    nextPageToken = page.nextPageToken;
  }
}

/** The start of a run's id, up to the first character that cannot go into a query. */
export const plainStartOf = (id: string): string => /^[\w./:@-]*/.exec(id)![0];

/**
 * The executions of the runs with these ids. Those of one id come open first, and then the latest to close first. An id
 * that cannot go into a query is looked up by its start, so one with no plain start takes a listing of all runs.
 */
export async function* executionsWithIds(server: Server, ids: string[]): AsyncGenerator<Description['info']> {
  const needsAll = !ids.every(plainStartOf);
  const size = needsAll ? ids.length : IDS_IN_QUERY;
  for (let from = 0; from < ids.length; from += size) {
    const some = ids.slice(from, from + size);
    const wanted = new Set(some);
    const query = `WorkflowType = '${WORKFLOWS.run}'${needsAll ? '' : ` AND (${idClauses(some).join(' OR ')})`}`;
    for await (const info of candidates(server, query)) if (wanted.has(info.execution!.workflowId!)) yield info;
  }
}

function idClauses(ids: string[]): string[] {
  const plain = ids.filter((id) => plainStartOf(id) === id).map((id) => `'${id}'`);
  const starts = new Set(ids.filter((id) => plainStartOf(id) !== id).map(plainStartOf));
  return [
    ...(plain.length > 0 ? [`WorkflowId IN (${plain.join(', ')})`] : []),
    ...[...starts].map((start) => `WorkflowId STARTS_WITH '${start}'`),
  ];
}
