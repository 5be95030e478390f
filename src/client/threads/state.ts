/** Reads a thread's queue and conversation from its history, which needs no worker. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Payload } from '@temporalio/common';
import { isOutage } from '../../blobs/outage';
import {
  digestOfMessages,
  type Earlier,
  type Labels,
  LABELS_KEY,
  type Message,
  SIGNALS,
  type TakenId,
  threadWorkflowId,
} from '../../protocol';
import { historyEvents } from '../history/pages';
import type { HistoryEvent } from '../transport/sdk-internals';
import { ignoreNotFound, type Server } from '../transport/server';
import { type Carried, ThreadState } from './thread-state';

/** The runs that have joined one execution of a thread. An id may be junk, or in use by another run by now. */
export interface Visitors {
  executionId: string;
  previous?: string;
  /** The first has the turn. A run that was terminated stays here. */
  queue: string[];
  /** The latest to leave is last. */
  left: string[];
  /** All that have asked for a place, in the order in which they asked. */
  joined: string[];
}

/** Skips what it cannot decode: anyone can send a signal, and a thread whose key is lost can still be deleted. */
export const decoded = <Value>(server: Server, payload: Payload | undefined, id: string) =>
  server.decode<Value>(payload, id).catch((error: unknown) => {
    if (isOutage(error)) throw error;
    return undefined;
  });

export async function visitorsOf(server: Server, thread: string, executionId?: string): Promise<Visitors | undefined> {
  const read = await readThread(server, thread, { executionId });
  if (!read) return undefined;
  const { execution, state } = read;
  return { ...execution, queue: [...state.queue], left: state.left, joined: [...state.joined] };
}

/** Of each execution that Temporal still has, oldest first. */
export async function allVisitorsOf(server: Server, thread: string): Promise<Visitors[]> {
  const chain: Visitors[] = [];
  for (let each = await visitorsOf(server, thread); each;) {
    chain.unshift(each);
    each = each.previous ? await visitorsOf(server, thread, each.previous) : undefined;
  }
  return chain;
}

/** With those that wait for a run to end. Only the thread knows whether it has dropped some to stay within its limit. */
export async function currentMessages(server: Server, thread: string): Promise<Message[]> {
  const state = await betweenTasks(async () => (await readThread(server, thread, { withMessages: true }))?.state);
  return state?.allMessages ?? [];
}

export async function takenIdsOf(server: Server, thread: string): Promise<TakenId[]> {
  return (await readThread(server, thread, { withMessages: true }))?.state.takenIds ?? [];
}

/** Signals that come during a workflow task reach history only when that task ends, so this reads again until it has. */
export async function betweenTasks(read: () => Promise<ThreadState | undefined>): Promise<ThreadState | undefined> {
  let state = await read();
  const task = state?.last.workflowTaskStartedEventAttributes && Number(state.last.eventId);
  for (let pauseMs = 10; task === Number(state?.last.eventId); pauseMs = Math.min(pauseMs * 2, 1_000)) {
    await sleep(pauseMs);
    state = await read();
  }
  return state?.last.workflowExecutionTerminatedEventAttributes ? undefined : state;
}

/** The messages that a run began with. Undefined if Temporal no longer has them. */
export async function earlierMessages(server: Server, earlier: Earlier): Promise<Message[] | undefined> {
  const { thread, length, cutFrom: digest = earlier.digest } = earlier;
  const until = (state: ThreadState) => state.digest === digest && digestOfMessages(state.messages) === digest;
  let executionId: string | undefined;
  do {
    const read = await readThread(server, thread, { executionId, withMessages: true, until });
    if (read && until(read.state)) return read.state.messages.slice(0, length);
    executionId = read?.execution.previous;
  } while (executionId);
  return undefined;
}

interface Reading {
  executionId?: string;
  /** Without it, only the queue is read, which spares decoding the messages and fetching their blobs. */
  withMessages?: boolean;
  until?: (state: ThreadState) => boolean;
}

/** Undefined if Temporal does not have the execution. */
async function readThread(server: Server, thread: string, { executionId, withMessages, until }: Reading) {
  const id = threadWorkflowId(thread);
  let read: { execution: Pick<Visitors, 'executionId' | 'previous'>; state: ThreadState } | undefined;
  try {
    for await (const event of historyEvents(server, { id, executionId })) {
      const started = event.workflowExecutionStartedEventAttributes;
      read ??= {
        execution: {
          executionId: executionId ?? started?.originalExecutionRunId ?? '',
          previous: started?.continuedExecutionRunId || undefined,
        },
        state: await stateAtStart(server, id, event),
      };
      await applyEvent(server, id, read.state, event, withMessages);
      if (event.signalExternalWorkflowExecutionInitiatedEventAttributes && until?.(read.state)) break;
    }
  } catch (error) {
    return ignoreNotFound(error);
  }
  return read;
}

/** `start` is the first event of an execution of the thread's workflow `id`. */
export async function stateAtStart(server: Server, id: string, start: HistoryEvent): Promise<ThreadState> {
  const carried = start.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
  return new ThreadState(start, await decoded<Carried>(server, carried, id));
}

export async function applyEvent(
  server: Server,
  id: string,
  state: ThreadState,
  event: HistoryEvent,
  withMessages = false,
): Promise<void> {
  const valueOf = <Value>(input?: { payloads?: Payload[] | null } | null) =>
    decoded<Value>(server, input?.payloads?.[0], id);
  const contentOf: typeof valueOf = withMessages ? valueOf : () => Promise.resolve(undefined);
  state.last = event;

  const received = event.workflowExecutionSignaledEventAttributes;
  const sent = event.signalExternalWorkflowExecutionInitiatedEventAttributes;
  const answered = event.activityTaskCompletedEventAttributes;
  if (received?.signalName === SIGNALS.join) state.join(await valueOf(received.input));
  if (received?.signalName === SIGNALS.append) state.append(await contentOf(received.input));
  if (received?.signalName === SIGNALS.leave)
    state.leave(await contentOf(received.input), received.externalWorkflowExecution?.workflowId);
  // The thread asks a terminated run what it leaves, by an activity.
  if (answered) state.leave((await contentOf<{ value?: unknown }>(answered.result))?.value);
  const labels = event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields?.[LABELS_KEY];
  if (labels) state.belongTo(await decoded<Labels>(server, labels, id));
  if (sent?.signalName === SIGNALS.turnRefused) state.refuse(sent.workflowExecution!.workflowId!);
  if (sent?.signalName === SIGNALS.turn)
    state.giveTurn(sent.workflowExecution!.workflowId!, await contentOf(sent.input));
}
