/** Fetches the events of one execution from Temporal, a page at a time. */
import type { HistoryEvent } from '../transport/sdk-internals';
import type { CallOptions, Execution, Server } from '../transport/server';

export interface ReadOptions extends CallOptions {
  /** Default: from the start. `first` and `backwards` fetch small pages, for a reader that stops early. */
  part?: 'first' | 'last' | 'backwards';
}

const CLOSE_EVENT_ONLY = 2;
const SMALL_PAGE = 30;

/** With `wait`, this goes on until the execution has closed. */
export async function* historyEvents(
  server: Server,
  execution: Execution,
  options: ReadOptions = {},
): AsyncGenerator<HistoryEvent> {
  const { part, wait } = options;
  const forwards = {
    waitNewEvent: wait && part !== 'first',
    historyEventFilterType: part === 'last' ? CLOSE_EVENT_ONLY : undefined,
    maximumPageSize: part === 'first' ? 1 : undefined,
  };
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await server.callOn(
      execution,
      (service, target) =>
        part === 'backwards'
          ? service.getWorkflowExecutionHistoryReverse({ ...target, maximumPageSize: SMALL_PAGE, nextPageToken })
          : service.getWorkflowExecutionHistory({ ...target, ...forwards, nextPageToken }),
      options,
    );
    yield* page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}
