/** Reads a history from one step on, so that the cost does not grow with the steps before it. */
import { type HistoryEvent, localActivityOf } from '../transport/sdk-internals';
import { type CallOptions, type Execution, ignoreNotFound, type Server } from '../transport/server';
import type { Entry } from './entries';
import { endOfHistory, historyEvents } from './pages';
import { entriesOf, readHistory } from './read';

/** Up to this many events, reading from the start is cheaper than the requests that it takes to skip them. */
const FEW_EVENTS = 40;
const CONTINUED_AS_NEW = 6;

/**
 * The entries from the model call that began the step of history event `eventId`, or from an earlier point. No call is
 * open at a model call, so an `EventReader` can begin there. With `wait`, this goes on until the close.
 */
export const readFromStepOf = (
  server: Server,
  execution: Required<Execution>,
  eventId: number,
  options: CallOptions,
) =>
  eventId <= FEW_EVENTS
    ? readHistory(server, execution, options)
    : entriesOf(server, execution, eventsFromStepOf(server, execution, eventId, options), options);

/** As `readFromStepOf`, but first come the entries that name the agent and its policy, and then one `skipped` entry. */
export async function* readOpeningAndFromStepOf(
  server: Server,
  execution: Required<Execution>,
  eventId: number,
  options: CallOptions,
): AsyncGenerator<Entry> {
  let isFirst = true;
  for await (const entry of readFromStepOf(server, execution, eventId, options)) {
    if (isFirst && entry.type !== 'started') {
      yield* readOpening(server, execution, options);
      yield { type: 'skipped', eventId: entry.eventId - 1, at: entry.at };
    }
    isFirst = false;
    yield entry;
  }
}

/** The entries that name the run's agent and policy. A retry has a checkpoint, and yet takes a new policy. */
export async function* readOpening(server: Server, execution: Execution, options: CallOptions): AsyncGenerator<Entry> {
  const opener = await openerOf(server, execution, options);
  for await (const entry of readHistory(server, opener, { ...options, part: 'first' })) {
    const isOpening = entry.type === 'local' && entry.name === 'holdfast.open';
    if (isOpening || entry.type === 'started') yield entry;
    if (isOpening || (entry.type === 'started' && entry.checkpoint && !entry.retryOf)) return;
  }
}

/**
 * An execution that continues another starts with the whole conversation. The first of their chain has the same policy and
 * is cheaper to read, unless retention has removed it or a reset has replaced it.
 */
async function openerOf(server: Server, execution: Execution, options: CallOptions): Promise<Execution> {
  const { info, executionId } = await server.describe(execution, options);
  if (!info.firstRunId || info.firstRunId === executionId) return execution;
  const first = { id: execution.id, executionId: info.firstRunId };
  const found = await server.describeWorkflow(first, options).catch(ignoreNotFound);
  const hasContinued = Number(found?.workflowExecutionInfo?.status) === CONTINUED_AS_NEW;
  return hasContinued && !found?.workflowExtendedInfo?.resetRunId ? first : execution;
}

async function* eventsFromStepOf(server: Server, execution: Execution, eventId: number, options: CallOptions) {
  // The end is marked first, so that no event can fall between the two readings.
  const end = options.wait ? await endOfHistory(server, execution, options) : undefined;
  const newestFirst: HistoryEvent[] = [];
  for await (const event of historyEvents(server, execution, { ...options, part: 'backwards' })) {
    newestFirst.push(event);
    if (Number(event.eventId) <= eventId && isModelCall(event)) break;
  }
  yield* newestFirst.toReversed();
  if (!end || end.isClosed) return;

  const lastGiven = Number(newestFirst[0]?.eventId ?? 0);
  for await (const event of historyEvents(server, execution, { ...options, pageToken: end.pageToken }))
    if (Number(event.eventId) > lastGiven) yield event;
}

const isModelCall = (event: HistoryEvent): boolean =>
  (event.activityTaskScheduledEventAttributes?.activityType?.name ?? localActivityOf(event)?.name) === 'holdfast.model';
