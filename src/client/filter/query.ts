/**
 * Has the server leave out what cannot match a filter. The caller checks the rest: a workflow that began before an
 * attribute was registered lacks it, so it is always listed. Only plain text and hashes go into a query.
 */
import { isGrpcServiceError } from '@temporalio/client';
import { isPlain, type RunPhase, SEARCH_ATTRIBUTES, termsOf } from '../../protocol';
import type { Description, Server } from '../transport/server';
import type { RunFilter } from './filter';
import { labelClauses, mayHave } from './label-terms';

const INVALID_ARGUMENT = 3;

const CLOSED_AS: Partial<Record<RunPhase, string[]>> = {
  completed: ['Completed'],
  stopped: ['Completed'],
  cancelled: ['Canceled'],
  failed: ['Failed', 'Terminated', 'TimedOut'],
};

const statusOf = (state: RunPhase) =>
  `(${['Running', ...(CLOSED_AS[state] ?? [])].map((status) => `ExecutionStatus = '${status}'`).join(' OR ')})`;

/** For a namespace with all attributes, for one with those of release 0.1, and for one with none. */
function queriesOf(server: Server, base: string, { agent, state, labels, thread }: RunFilter): string[] {
  const builtIn = state ? [base, statusOf(state)] : [base];
  const ofAgent = agent && isPlain(agent) ? [mayHave(SEARCH_ATTRIBUTES.agent, agent)] : [];
  // A terminated run keeps the state that it last had.
  const ofState = state ? [`(ExecutionStatus != 'Running' OR ${mayHave(SEARCH_ATTRIBUTES.state, state)})`] : [];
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
  filter: RunFilter = {},
): AsyncGenerator<Description['info']> {
  const queries = queriesOf(server, base, filter);
  let nextPageToken: Uint8Array | undefined;
  for (;;) {
    const request = { namespace: server.namespace, query: queries[0], pageSize: 1_000, nextPageToken };
    const page = await server
      .call((service) => service.listWorkflowExecutions(request))
      .catch((error: unknown) => {
        const namesUnknownAttribute = isGrpcServiceError(error) && Number(error.code) === INVALID_ARGUMENT;
        if (!namesUnknownAttribute || nextPageToken || queries.length === 1) throw error;
        queries.shift();
      });
    if (!page) continue;
    yield* page.executions;
    if (!page.nextPageToken?.length) return;
    nextPageToken = page.nextPageToken;
  }
}
