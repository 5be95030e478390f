/** Follows a run through its executions and sub-agents, and gives each event its cursor. */
import { setImmediate as endOfTick } from 'node:timers/promises';
import { fromCursor, type Position, toCursor } from './cursor';
import type { EventBody } from './entries';
import type { RunEvent } from '../event-types';
import { chainOf, successor } from './executions';
import { Feed } from './feed';
import { ReplyPoller } from './reply-poller';
import { askOnce, share, unlessAborted } from './share';
import { type Execution, ignoreNotFound, type Server } from '../transport/server';
import { EventReader } from './event-reader';

export interface EventOptions {
  /** The `cursor` of the last event that you have. Default: from the start. */
  after?: string;
  /** Default true: wait for new events until the run ends. False gives what history holds now. */
  follow?: boolean;
  /** Ends the wait, by throwing the signal's reason. The run goes on. */
  signal?: AbortSignal;
}

interface Reading {
  server: Server;
  options: { wait: boolean; signal: AbortSignal };
  /** As they were when the reading began, so that a follower stops at the end that it has waited for. */
  retries: Map<string, string>;
}

interface PositionedEvent {
  event: EventBody & Pick<RunEvent, 'runId' | 'agent' | 'at'>;
  position: Position;
}

export async function* eventsOf(server: Server, id: string, given: EventOptions): AsyncGenerator<RunEvent> {
  const after = given.after === undefined ? undefined : fromCursor(given.after);
  // A reader that stops early must not leave a long poll behind.
  const done = new AbortController();
  const signal = AbortSignal.any(given.signal ? [given.signal, done.signal] : [done.signal]);
  const options = { wait: given.follow ?? true, signal };
  try {
    const latest = await latestOf(server, id, options);
    const since = after?.executionId;
    const isOfEarlier = since !== undefined && since !== latest.executionId;
    if (isOfEarlier && !(await server.describe({ id, executionId: since }, options).catch(ignoreNotFound))) {
      throw new TypeError(
        `This cursor is not of run ${JSON.stringify(id)}, or Temporal no longer keeps that part of it.`,
      );
    }
    const chain = share(server, `chain ${options.wait} ${latest.executionId} ${since}`, options, (stopped) =>
      chainOf(server, latest, { ...options, signal: stopped }, since),
    );
    const { oldest, retries } = await unlessAborted(chain.value, signal);
    for await (const { event, position } of ofRun({ server, options, retries }, { id, executionId: oldest }, after)) {
      signal.throwIfAborted();
      // The round trip drops undefined fields, so that an event equals its JSON.
      yield JSON.parse(JSON.stringify({ ...event, cursor: toCursor(position) })) as RunEvent;
    }
  } finally {
    done.abort();
  }
}

/** Readers who come together ask once. None joins after the question has left, since a retry may come between. */
const latestOf = (server: Server, id: string, options: Reading['options']) =>
  askOnce(server, `latest ${options.wait} ${id}`, options, async (signal, withdraw) => {
    await endOfTick();
    withdraw();
    return server.describe({ id }, { ...options, signal });
  });

async function* ofRun(reading: Reading, { id, executionId }: Required<Execution>, after?: Position) {
  let next: Next | undefined = { executionId: after?.executionId ?? executionId, from: after ?? 'start' };
  while (next) {
    const execution: Required<Execution> = { id, executionId: next.executionId };
    const feed = Feed.of(reading.server, execution, firstNeeded(next), reading.options);
    try {
      next = yield* ofExecution(reading, execution, feed.value, next.from);
    } finally {
      feed.leave();
    }
  }
}

/** `continuation` and `reset` say how the reader came here from an earlier execution. */
type From = Position | 'start' | 'continuation' | 'reset';
/** `whole`: read the steps before `from` too. */
type Next = { executionId: string; from: From; whole?: true };

/** The history event whose step a reader needs first. */
const firstNeeded = ({ from, whole }: Next): number => (whole || typeof from === 'string' ? 0 : from.eventId);

async function* ofExecution(
  reading: Reading,
  execution: Required<Execution>,
  feed: Feed,
  from: From,
): AsyncGenerator<PositionedEvent, Next | undefined> {
  const { server, options } = reading;
  const { id, executionId } = execution;
  const reader = new EventReader(id);
  // Events up to here were given before. The entries of their step are still read, since later events depend on them.
  let position: Position = typeof from === 'string' ? { executionId, eventId: 0, index: 0 } : from;
  // A reset copies the start of the old execution, whose events have been given already.
  let inCopiedPart = false;
  let poller: ReplyPoller | undefined;
  const positioned = (event: EventBody, at: string): PositionedEvent => ({
    event: { ...event, runId: id, agent: reader.agent, at },
    position,
  });

  for (let read = 0; ; read++) {
    const next = unlessAborted(feed.entry(read), options.signal);
    // It is awaited below. Until then, a failure must not count as an unhandled rejection.
    next.catch(() => {});
    const { modelCall } = reader;
    if (poller?.modelCall !== modelCall) poller = modelCall?.mayStream ? new ReplyPoller(modelCall) : undefined;
    while (options.wait && poller && !(await endsWithin(next, poller.pauseMs))) {
      for (const event of await poller.poll(feed, options.signal)) yield positioned(event, new Date().toISOString());
    }
    const { done, value: entry } = await next;
    if (done) return undefined;

    const nextExecutionId = await successor(server, execution, entry, options);
    if (nextExecutionId)
      return { executionId: nextExecutionId, from: entry.type === 'continued' ? 'continuation' : 'reset' };
    if (!reader.canRead(entry)) return { executionId, from: position, whole: true };
    const events = reader.read(entry);
    if (entry.type === 'started') {
      inCopiedPart = from === 'reset' && entry.wasReset;
      // If retention has removed the run's first execution, make up its `start` from the task that this one carries.
      if (from === 'start' && entry.checkpoint)
        events.push({ type: 'start', input: entry.input.input, thread: entry.input.thread });
    }
    if (entry.type === 'reset' && entry.executionId === executionId) inCopiedPart = false;
    if (inCopiedPart) continue;

    const { eventId } = entry;
    for (const [index, event] of events.entries()) {
      if (wasGiven(position, eventId, index)) continue;
      if (event.type === 'model') for (const missed of poller?.finish(event) ?? []) yield positioned(missed, entry.at);
      position = { ...position, eventId, index };
      yield positioned(event, entry.at);
    }

    const retriedAs = entry.type === 'closed' && reading.retries.get(executionId);
    if (retriedAs) return { executionId: retriedAs, from: 'continuation' };
    if (entry.type !== 'child') continue;
    const childWasGiven = eventId < (position.child?.eventId ?? position.eventId);
    if (childWasGiven) continue;
    const after = position.child?.eventId === eventId ? position.child.position : undefined;
    try {
      for await (const ofChild of ofRun(reading, entry, after)) {
        position = { ...position, child: { eventId, position: ofChild.position } };
        yield { event: ofChild.event, position };
      }
    } catch (error) {
      ignoreNotFound(error);
    }
  }
}

const wasGiven = (last: Position, eventId: number, index: number): boolean =>
  eventId < last.eventId || (eventId === last.eventId && index <= last.index);

function endsWithin(promise: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, false);
    const ended = () => (clearTimeout(timer), resolve(true));
    promise.then(ended, ended);
  });
}
