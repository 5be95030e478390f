/** Reads a thread's queue and conversation from its history, which needs no worker. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Payload } from '@temporalio/common';
import { isOutage } from '../../blobs/outage';
import {
  digestOfMessages,
  type Earlier,
  fitsThread,
  isLabelled,
  type Labels,
  LABELS_KEY,
  type Message,
  isWorkflowId,
  parseAppended,
  parseStoredMessage,
  parseThreadLeave,
  SIGNALS,
  type ThreadClaim,
  type ThreadMemory,
  type ThreadTurn,
  threadWorkflowId,
} from '../../protocol';
import { historyEvents } from '../history/pages';
import type { HistoryEvent } from '../transport/sdk-internals';
import { ignoreNotFound, type Server } from '../transport/server';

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

type Carried = { memory: ThreadMemory; queue?: string[]; held?: Message[]; turnGivenTo?: string; labels?: Labels };

/** Skips what it cannot decode: anyone can send a signal, and a thread whose key is lost can still be deleted. */
export const decoded = <Value>(server: Server, payload: Payload | undefined, id: string) =>
  server.decode<Value>(payload, id).catch((error: unknown) => {
    if (isOutage(error)) throw error;
    return undefined;
  });

export async function visitorsOf(server: Server, thread: string, executionId?: string): Promise<Visitors | undefined> {
  const state = await readThread(server, thread, { executionId });
  return state && { ...state.execution, queue: [...state.queue], left: state.left, joined: [...state.joined] };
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
  const read = () => readThread(server, thread, { withMessages: true });
  let state = await read();
  // Signals that come during a workflow task reach history only when that task ends.
  const task = state?.last.workflowTaskStartedEventAttributes && Number(state.last.eventId);
  for (let pauseMs = 10; task === Number(state?.last.eventId); pauseMs = Math.min(pauseMs * 2, 1_000)) {
    await sleep(pauseMs);
    state = await read();
  }
  if (!state || state.last.workflowExecutionTerminatedEventAttributes) return [];
  return [...state.messages, ...state.held];
}

/** The messages that a run began with. Undefined if Temporal no longer has them. */
export async function earlierMessages(server: Server, { thread, digest }: Earlier): Promise<Message[] | undefined> {
  const until = (state: ThreadState) => state.digest === digest && digestOfMessages(state.messages) === digest;
  let executionId: string | undefined;
  do {
    const state = await readThread(server, thread, { executionId, withMessages: true, until });
    if (state && until(state)) return state.messages;
    executionId = state?.execution.previous;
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
async function readThread(server: Server, thread: string, reading: Reading): Promise<ThreadState | undefined> {
  const id = threadWorkflowId(thread);
  const valueOf = <Value>(input?: { payloads?: Payload[] | null } | null) =>
    decoded<Value>(server, input?.payloads?.[0], id);
  const contentOf: typeof valueOf = reading.withMessages ? valueOf : () => Promise.resolve(undefined);
  let state: ThreadState | undefined;
  try {
    for await (const event of historyEvents(server, { id, executionId: reading.executionId })) {
      const started = event.workflowExecutionStartedEventAttributes;
      const executionId = reading.executionId ?? started?.originalExecutionRunId ?? '';
      const previous = started?.continuedExecutionRunId || undefined;
      state ??= new ThreadState({ executionId, previous }, event, await valueOf(started?.input));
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
      if (sent?.signalName !== SIGNALS.turn) continue;
      state.giveTurn(sent.workflowExecution!.workflowId!, await contentOf(sent.input));
      if (reading.until?.(state)) break;
    }
  } catch (error) {
    return ignoreNotFound(error);
  }
  return state;
}

class ThreadState {
  readonly queue: Set<string>;
  left: string[] = [];
  readonly joined: Set<string>;
  messages: Message[];
  /** Appended, and not yet part of the conversation that a run was given. */
  held: Message[];
  /** Of the conversation at the latest turn, as the thread measured it. */
  digest?: string;
  /** The run that has the turn. */
  private holder?: string;
  private labels: Labels;
  private readonly refused = new Set<string>();
  /** Who sent each message that came with labels. The thread may take its own labels only afterwards. */
  private readonly claims = new Map<Message, ThreadClaim>();

  constructor(
    readonly execution: Pick<Visitors, 'executionId' | 'previous'>,
    public last: HistoryEvent,
    carried?: Carried,
  ) {
    this.queue = new Set(carried?.queue);
    this.messages = carried?.memory.messages.filter(parseStoredMessage) ?? [];
    this.held = carried?.held?.filter(parseStoredMessage) ?? [];
    this.holder = carried?.turnGivenTo;
    this.joined = new Set(carried?.queue);
    this.labels = carried?.labels ?? {};
  }

  join(runId: unknown): void {
    if (!isWorkflowId(runId)) return;
    // A run that finds the queue empty has the turn at once, and can leave before the thread has signalled it.
    if (this.queue.size === 0) this.giveTurn(runId);
    this.queue.add(runId);
    this.joined.add(runId);
    this.refused.delete(runId);
  }

  refuse(runId: string): void {
    this.queue.delete(runId);
    this.left = this.left.filter((each) => each !== runId);
    this.refused.add(runId);
  }

  belongTo(labels: Labels = {}): void {
    this.labels = labels;
    const isKept = (message: Message) => !this.claims.has(message) || fitsThread(labels, this.claims.get(message)!);
    this.messages = this.messages.filter(isKept);
    this.held = this.held.filter(isKept);
  }

  private hold(messages: Message[], claim?: ThreadClaim): void {
    if (claim && !fitsThread(this.labels, claim)) return;
    if (claim && isLabelled(claim.labels)) for (const message of messages) this.claims.set(message, claim);
    this.held.push(...messages);
  }

  append(signal: unknown): void {
    const { messages = [], claim } = parseAppended(signal) ?? {};
    this.hold(messages, claim);
  }

  giveTurn(runId: string, turn?: ThreadTurn | null): void {
    const { length = Infinity, digest } = turn?.conversation ?? {};
    this.queue.add(runId);
    this.holder = runId;
    this.digest = digest;
    this.messages = [...this.messages, ...this.held.splice(0, length - this.messages.length)];
  }

  /** `sender` is the run that signalled. History names it outside the payload, so it is known with no key. */
  leave(signal: unknown, sender?: string | null): void {
    const { runId, memory, said = [], claim } = parseThreadLeave(signal) ?? {};
    if (runId !== undefined && runId === this.holder) {
      if (memory) this.messages = [...this.messages.slice(0, memory.keep), ...memory.messages];
      this.holder = undefined;
    }
    this.hold(said, claim);
    if (!sender || this.refused.has(sender)) return;
    this.queue.delete(sender);
    this.left.push(sender);
  }
}
