/** Sends a message or an event. A signal has no reply, so the verdict is read from history. */
import { randomUUID } from 'node:crypto';
import { WorkflowNotFoundError } from '@temporalio/client';
import { RawValue } from '@temporalio/common';
import { type MailRefusal, type NextRun, type SentEvent, type SentMessage, SIGNALS, type Steering } from '../protocol';
import { isObject } from '../text';
import { SendError } from './errors';
import type { Entry } from './history/entries';
import { EventReader } from './history/event-reader';
import { eventsOf } from './history/events';
import { successor } from './history/executions';
import { readFromStepOf } from './history/recent';
import type { Description, Server } from './transport/server';

/** `queued`: no worker took it within 3 s, and Temporal keeps it until one does. */
export type Delivery = 'accepted' | 'queued';

type Sent = SentMessage | SentEvent;
/** The signal's second argument: the run to start if this one cannot read the message, or who sent it. */
type Extra = NextRun | { by: string };
/** `runId` is the run that has it. */
type Verdict = { delivery: Delivery; runId: string } | 'ended';

const VERDICT_MS = 3_000;
/** For a run that has begun to forward a message to name the run that has it. */
const FORWARD_MS = 10_000;

/** Takes what `parseMessage` or `parseEvent` gives. */
export function unlessRefused<Parsed extends Sent>(parsed: Parsed | MailRefusal): Parsed {
  if ('because' in parsed) throw new SendError(parsed.because as SendError['code'], parsed.message);
  return parsed;
}

/** A payload as the run will get it. */
export function asJson(payload: unknown): unknown {
  try {
    return payload === undefined ? undefined : JSON.parse(JSON.stringify(payload));
  } catch (error) {
    throw new SendError('malformed', `The payload of an event has to be JSON. ${(error as Error).message}`);
  }
}

export async function send(server: Server, id: string, sent: Sent, by?: string): Promise<Delivery> {
  const verdict = await deliver(server, id, sent, by ? { by } : undefined);
  if (verdict !== 'ended') return verdict.delivery;
  throw new SendError('ended', `Run ${JSON.stringify(id)} has ended, and takes no more messages or events.`);
}

/** Gives the id of the run that has the message, which is another if this one has forwarded it. */
export async function sendSteering(server: Server, id: string, steering: Steering): Promise<string | undefined> {
  const verdict = await deliver(server, id, steering.message, steering.nextRun);
  return verdict === 'ended' ? undefined : verdict.runId;
}

async function deliver(server: Server, id: string, sent: Sent, extra?: Extra): Promise<Verdict> {
  const requestId = randomUUID();
  const execution = await signalLatest(server, id, { ...sent, requestId }, extra);
  const steers = extra !== undefined && 'options' in extra;
  const verdict = execution ? await verdictOn(server, execution, requestId, steers) : 'ended';
  return verdict === 'ended' && (await hasAccepted(server, id, sent)) ? { delivery: 'accepted', runId: id } : verdict;
}

/** Whether the run has accepted one with the same id. */
export async function hasAccepted(server: Server, id: string, sent: Sent): Promise<boolean> {
  if (sent.id === undefined) return false;
  for await (const event of eventsOf(server, id, { follow: false })) {
    const isSameKind =
      'event' in sent ? event.type === 'emitted' && event.event === sent.event : event.type === 'message';
    if (isSameKind && event.runId === id && 'id' in event && event.id === sent.id) return true;
  }
  return false;
}

/**
 * Gives the execution as it was just before the signal. A signal to one that has closed is not stored, so it can go to the
 * next one without being heard twice.
 */
async function signalLatest(server: Server, id: string, sent: Sent, extra?: Extra): Promise<Description | undefined> {
  const args = (extra ? [sent, extra] : [sent]).map((each) => new RawValue(each));
  const name = 'event' in sent ? SIGNALS.emit : SIGNALS.send;
  for (let tried: string | undefined; ;) {
    const latest = await server.describe({ id });
    const { executionId } = latest;
    if (executionId === tried) return undefined;
    try {
      // Plain JSON whatever the payload converter is, as from the `temporal` CLI.
      await server.temporal.workflow.getHandle(id, executionId).signal(name, ...args);
      return latest;
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
      tried = executionId;
    }
  }
}

/**
 * A run takes signals in the order of its history. So the wait is given up only once the signal is there, when it is
 * known even with no worker whether the run had ended before it. A run forwards a message that `steers` even then.
 */
async function verdictOn(server: Server, execution: Description, requestId: string, steers: boolean): Promise<Verdict> {
  const runId = execution.id;
  const patience = new AbortController();
  const reader = new EventReader(execution.id);
  const options = { wait: true, signal: patience.signal };
  let timer: NodeJS.Timeout | undefined;
  try {
    for await (const entry of readFromStepOf(server, execution, Number(execution.info.historyLength), options)) {
      if (entry.type === 'ending' && !timer && !steers) return 'ended';
      if (isSignalOf(entry, requestId)) timer ??= setTimeout(() => patience.abort(), VERDICT_MS);
      if (isForwardOf(entry, requestId)) {
        clearTimeout(timer);
        timer = setTimeout(() => patience.abort(), FORWARD_MS);
      }
      for (const event of reader.read(entry)) {
        if (!('requestId' in event) || event.requestId !== requestId) continue;
        if (event.type === 'message_forwarded') return { delivery: 'accepted', runId: event.to };
        if (event.type !== 'signal_refused' || event.because === 'duplicate') return { delivery: 'accepted', runId };
        if (event.because === 'ended') return 'ended';
        throw new SendError(event.because, event.message);
      }
      // A reset applies the signal again in the execution that replaces this one.
      if (await successor(server, execution, entry, {})) return { delivery: 'queued', runId };
    }
    return 'ended';
  } catch (error) {
    if (patience.signal.aborted && error === patience.signal.reason) return { delivery: 'queued', runId };
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

const isSignalOf = (entry: Entry, requestId: string): boolean =>
  entry.type === 'signal' && isObject(entry.value) && entry.value.requestId === requestId;

const isForwardOf = (entry: Entry, requestId: string): boolean =>
  entry.type === 'scheduled' &&
  entry.name === 'holdfast.forward' &&
  (entry.input as Steering).message.requestId === requestId;
