/** Follows a run through its executions and sub-agents, and gives each event its cursor. */
import { fromCursor, type Position, toCursor } from './cursor';
import type { Entry, EventBody } from './entries';
import type { RunEvent } from '../event-types';
import { oldestExecution, successor } from './executions';
import { readHistory } from './read';
import { LiveText } from './live-text';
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
}

interface Placed {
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
    const latest = await server.describe({ id }, options);
    if (after && !(await server.describe({ id, executionId: after.executionId }, options).catch(ignoreNotFound))) {
      throw new Error(`This cursor is not of run ${JSON.stringify(id)}, or Temporal no longer keeps that part of it.`);
    }
    const executionId = after?.executionId ?? (await oldestExecution(server, latest, options));
    for await (const { event, position } of ofRun({ server, options }, { id, executionId }, after)) {
      signal.throwIfAborted();
      // The round trip drops undefined fields, so that an event equals its JSON.
      yield JSON.parse(JSON.stringify({ ...event, cursor: toCursor(position) })) as RunEvent;
    }
  } finally {
    done.abort();
  }
}

async function* ofRun(reading: Reading, { id, executionId }: Required<Execution>, after?: Position) {
  let next = yield* ofExecution(reading, { id, executionId: after?.executionId ?? executionId }, after ?? 'start');
  while (next) next = yield* ofExecution(reading, { id, executionId: next.executionId }, next.from);
}

/** `continuation` and `reset` say how the reader came here from an earlier execution. */
type From = Position | 'start' | 'continuation' | 'reset';

async function* ofExecution(
  reading: Reading,
  execution: Required<Execution>,
  from: From,
): AsyncGenerator<Placed, { executionId: string; from: From } | undefined> {
  const { server, options } = reading;
  const { id, executionId } = execution;
  const reader = new EventReader(id);
  // Events up to here were given before. Their entries are still read, since later events depend on them.
  let position: Position = typeof from === 'string' ? { executionId, eventId: 0, index: 0 } : from;
  let copied = false;
  let live: LiveText | undefined;
  const place = (event: EventBody, at: string): Placed => ({
    event: { ...event, runId: id, agent: reader.agent, at },
    position,
  });

  const history = readHistory(server, execution, options);
  for (;;) {
    const next = history.next();
    // It may fail while a poll or the reader has the turn, and is awaited below.
    next.catch(() => {});
    if (live?.modelCall !== reader.modelCall) live = reader.modelCall && new LiveText(reader.modelCall);
    while (options.wait && live && !(await settlesWithin(next, live.pauseMs))) {
      for (const event of await live.poll(server, execution, options.signal))
        yield place(event, new Date().toISOString());
    }
    const { done, value: entry } = (await next) as IteratorResult<Entry, undefined>;
    if (done) return undefined;

    const following = await successor(server, execution, entry, options);
    if (following) return { executionId: following, from: entry.type === 'continued' ? 'continuation' : 'reset' };
    const events = reader.read(entry);
    if (entry.type === 'started') {
      copied = from === 'reset' && entry.wasReset;
      // Retention has removed the run's first execution, so this one stands in with the start of the input.
      if (from === 'start' && entry.checkpoint)
        events.push({ type: 'start', input: entry.input.input, thread: entry.input.thread });
    }
    if (entry.type === 'reset' && entry.executionId === executionId) copied = false;
    if (copied) continue;

    const { eventId } = entry;
    for (const [index, event] of events.entries()) {
      if (eventId < position.eventId || (eventId === position.eventId && index <= position.index)) continue;
      if (event.type === 'model') for (const missed of live?.finish(event) ?? []) yield place(missed, entry.at);
      position = { ...position, eventId, index };
      yield place(event, entry.at);
    }

    if (entry.type !== 'child' || eventId < (position.child?.eventId ?? position.eventId)) continue;
    const after = position.child?.eventId === eventId ? position.child.position : undefined;
    try {
      for await (const placed of ofRun(reading, entry, after)) {
        position = { ...position, child: { eventId, position: placed.position } };
        yield { event: placed.event, position };
      }
    } catch (error) {
      ignoreNotFound(error);
    }
  }
}

function settlesWithin(promise: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, false);
    const settled = () => (clearTimeout(timer), resolve(true));
    promise.then(settled, settled);
  });
}
