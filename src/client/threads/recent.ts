/** Reads a thread's history from its end, back to a snapshot, so that the cost does not grow with the thread. */
import { SNAPSHOT_KEY, type ThreadSnapshot, threadWorkflowId } from '../../protocol';
import { jsonBytes } from '../../text';
import { historyEvents } from '../history/pages';
import type { HistoryEvent } from '../transport/sdk-internals';
import { ignoreNotFound, type Server } from '../transport/server';
import { applyEvent, betweenTasks, decoded, stateAtStart } from './state';
import { ThreadState } from './thread-state';

/** The batches of events that reach back to the latest snapshot, unless a run has joined since. */
const LAST_FEW = 4;

/** The first of `queue` has the turn. An id may be junk, or of a run that was terminated. */
export async function queueOf(server: Server, thread: string): Promise<Pick<ThreadSnapshot, 'queue' | 'lastToLeave'>> {
  const state = await latestState(server, thread);
  return { queue: [...(state?.queue ?? [])], lastToLeave: state?.left.at(-1) };
}

/** The thread's messages, with those that wait for a run to end, are at most this large as JSON. */
export async function maxBytesOf(server: Server, thread: string): Promise<number> {
  const state = await betweenTasks(() => latestState(server, thread, true));
  return state ? state.unreadBytes + jsonBytes(state.allMessages) : 0;
}

/** The ids of the runs that have joined the thread and were not refused, the last to join first. */
export async function* joinedNewestFirst(server: Server, thread: string): AsyncGenerator<string> {
  const seen = new Set<string>();
  let unseenJoins: string[] = [];
  for await (const { joined, queuedBefore, refused } of stretches(server, thread)) {
    for (const id of refused) seen.add(id);
    // A run that waits long joins again, and keeps its place.
    const newcomers = [...joined].filter((id) => !seen.has(id) && !queuedBefore.includes(id));
    for (const id of newcomers) seen.add(id);
    yield* newcomers.reverse();
    unseenJoins = queuedBefore;
  }
  // These joined an execution that retention has removed.
  yield* unseenJoins.filter((id) => !seen.has(id)).reverse();
}

async function latestState(server: Server, thread: string, withMessages = false): Promise<ThreadState | undefined> {
  for await (const state of stretches(server, thread, { withMessages, firstPage: LAST_FEW })) return state;
  return undefined;
}

/**
 * Cuts the history at each snapshot and at the start of each execution, and gives what each stretch comes to, newest
 * first. It ends with the oldest execution that Temporal still has.
 */
async function* stretches(
  server: Server,
  thread: string,
  { withMessages, firstPage }: { withMessages?: boolean; firstPage?: number } = {},
): AsyncGenerator<ThreadState> {
  const id = threadWorkflowId(thread);
  let executionId: string | undefined;
  const later: HistoryEvent[] = [];
  try {
    do {
      for await (const event of historyEvents(server, { id, executionId }, { part: 'backwards', firstPage })) {
        const started = event.workflowExecutionStartedEventAttributes;
        executionId = started?.continuedExecutionRunId || undefined;
        const state = await (started ? stateAtStart : stateAtSnapshot)(server, id, event);
        later.push(event);
        if (!state) continue;
        for (const each of later.splice(0).reverse()) await applyEvent(server, id, state, each, withMessages);
        yield state;
      }
    } while (executionId);
  } catch (error) {
    ignoreNotFound(error);
  }
}

/** Undefined if the event is no snapshot. */
async function stateAtSnapshot(server: Server, id: string, event: HistoryEvent): Promise<ThreadState | undefined> {
  const payload = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields?.[SNAPSHOT_KEY];
  const snapshot = await decoded<ThreadSnapshot>(server, payload, id);
  if (!snapshot) return undefined;
  const { queue, lastToLeave, maxBytes } = snapshot;
  return new ThreadState(event, { queue, lastToLeave, turnGivenTo: queue[0] }, maxBytes);
}
