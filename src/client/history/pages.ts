/** Fetches the events of one execution from Temporal, a page at a time. */
import { isGrpcServiceError } from '@temporalio/client';
import type { HistoryEvent } from '../transport/sdk-internals';
import type { CallOptions, Execution, Server } from '../transport/server';

export interface ReadOptions extends CallOptions {
  /** For `backwards`: how many of Temporal's batches of events the first page holds. Each further page holds more. */
  firstPage?: number;
  /** Default: from the start. `first` and `backwards` fetch small pages, for a reader that stops early. */
  part?: 'first' | 'last' | 'backwards';
  /** From `endOfHistory`: read on from there. */
  pageToken?: Uint8Array;
}

const LARGE_PAGE = 256;
const CLOSE_EVENT_ONLY = 2;
const SMALL_PAGE = 30;
/** Temporal answers a long poll this long before the request's deadline, so with this deadline it answers at once. */
const LONG_POLL_MARGIN_MS = 1_000;

/** With `wait`, this goes on until the execution has closed. */
export async function* historyEvents(
  server: Server,
  execution: Execution,
  options: ReadOptions = {},
): AsyncGenerator<HistoryEvent> {
  const { part, wait } = options;
  let maximumPageSize = options.firstPage ?? SMALL_PAGE;
  const forwards = {
    waitNewEvent: wait && part !== 'first',
    historyEventFilterType: part === 'last' ? CLOSE_EVENT_ONLY : undefined,
    maximumPageSize: part === 'first' ? 1 : undefined,
  };
  let nextPageToken = options.pageToken;
  do {
    const page = await server.callOn(
      execution,
      (service, target) =>
        part === 'backwards'
          ? service.getWorkflowExecutionHistoryReverse({ ...target, maximumPageSize, nextPageToken })
          : service.getWorkflowExecutionHistory({ ...target, ...forwards, nextPageToken }),
      options,
    );
    maximumPageSize = Math.min(maximumPageSize * 2, LARGE_PAGE);
    yield* page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}

/**
 * Marks where a history ends now, without reading it. Temporal waits for new events only after a page token, and a long
 * poll for the close event gives a token for the end. A server that answers too late gives none, which means the start.
 */
export async function endOfHistory(
  server: Server,
  execution: Execution,
  { signal }: CallOptions,
): Promise<{ isClosed: boolean; pageToken?: Uint8Array }> {
  const request = { waitNewEvent: true, historyEventFilterType: CLOSE_EVENT_ONLY };
  try {
    const { history, nextPageToken } = await server.callOn(
      execution,
      (service, target) =>
        server.temporal.withDeadline(Date.now() + LONG_POLL_MARGIN_MS, () =>
          service.getWorkflowExecutionHistory({ ...target, ...request }),
        ),
      { signal },
    );
    return { isClosed: Boolean(history?.events?.length), pageToken: nextPageToken };
  } catch (error) {
    if (!isGrpcServiceError(error)) throw error;
    return { isClosed: false };
  }
}
