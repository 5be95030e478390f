/** Finds a thread's messages in its history. It needs no worker. */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  digestOfMessages,
  type Earlier,
  type Message,
  parseAppended,
  SIGNALS,
  type ThreadLeave,
  type ThreadMemory,
  type ThreadTurn,
  threadWorkflowId,
} from '../../protocol';
import type { HistoryEvent } from '../transport/sdk-internals';
import { ignoreNotFound, type Server } from '../transport/server';
import { decoded, historyOf } from './runs';

type Carried = { memory: ThreadMemory; held?: Message[]; turnGivenTo?: string };

/** With those that wait for a run to end. */
export async function currentMessages(server: Server, thread: string): Promise<Message[]> {
  const id = threadWorkflowId(thread);
  const read = async () => (await historyOf(server, id).catch(ignoreNotFound)) ?? [];
  let events = await read();
  // Signals that come during a workflow task reach history only when that ends.
  const task = events.at(-1)?.workflowTaskStartedEventAttributes && events.length;
  for (let pauseMs = 10; events.length === task; pauseMs = Math.min(pauseMs * 2, 1_000)) {
    await sleep(pauseMs);
    events = await read();
  }
  let current: Message[] = [];
  const wasDeleted = events.at(-1)?.workflowExecutionTerminatedEventAttributes;
  if (!wasDeleted) for await (const { messages } of turnsIn(server, id, events)) current = messages;
  return current;
}

/** Those that a run began with. Undefined if Temporal no longer has them. */
export async function earlierMessages(server: Server, earlier: Earlier): Promise<Message[] | undefined> {
  const id = threadWorkflowId(earlier.thread);
  let executionId: string | undefined;
  do {
    const events: HistoryEvent[] = (await historyOf(server, id, executionId).catch(ignoreNotFound)) ?? [];
    for await (const { messages, digest } of turnsIn(server, id, events)) {
      if (digest === earlier.digest && digestOfMessages(messages) === digest) return messages;
    }
    executionId = events[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || undefined;
  } while (executionId);
  return undefined;
}

/** The conversation at each turn, and at the end. A thread that had to cut it holds another, as the digest then shows. */
async function* turnsIn(server: Server, id: string, [first, ...events]: HistoryEvent[]) {
  const carried = await decoded<Carried>(
    server,
    first?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0],
    id,
  );
  let messages = carried?.memory.messages ?? [];
  let holder = carried?.turnGivenTo;
  const held = carried?.held ?? [];
  for (const event of events) {
    const received = event.workflowExecutionSignaledEventAttributes;
    const sent = event.signalExternalWorkflowExecutionInitiatedEventAttributes;
    const answered = event.activityTaskCompletedEventAttributes;
    const payload = (received?.input ?? sent?.input ?? answered?.result)?.payloads?.[0];
    const value = await decoded<unknown>(server, payload, id);
    if (received?.signalName === SIGNALS.append) held.push(...(parseAppended(value)?.messages ?? []));

    // What a terminated run leaves is the answer of an activity.
    const left = received?.signalName === SIGNALS.leave ? value : answered && (value as { value?: unknown })?.value;
    const { runId, memory, said = [] } = (left ?? {}) as Partial<ThreadLeave>;
    if (memory && runId === holder) messages = [...messages.slice(0, memory.keep), ...memory.messages];
    if (runId === holder) holder = undefined;
    held.push(...said);

    if (sent?.signalName !== SIGNALS.turn) continue;
    holder = sent.workflowExecution!.workflowId!;
    const conversation = (value as ThreadTurn | undefined)?.conversation;
    messages = [...messages, ...held.splice(0, (conversation?.length ?? Infinity) - messages.length)];
    yield { messages, digest: conversation?.digest };
  }
  yield { messages: [...messages, ...held], digest: undefined };
}
