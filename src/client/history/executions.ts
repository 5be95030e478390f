/** A run is a chain of executions: continue-as-new, a retry and an undo add one, and a reset replaces the last. */
import type { RunEnding } from '../../protocol';
import type { Entry } from './entries';
import { readHistory, readStart } from './read';
import { askOnce } from './share';
import { type CallOptions, type Execution, ignoreNotFound, type Server } from '../transport/server';
import { EventReader } from './event-reader';

/**
 * Walks back from the latest execution. `oldest` is the first, or the oldest that the namespace's retention has left.
 * `retries` maps each execution that was retried to the one that went on from it. The walk ends early at execution `until`.
 */
export async function chainOf(server: Server, latest: Required<Execution>, options: CallOptions, until?: string) {
  const { id } = latest;
  const retries = new Map<string, string>();
  let oldest = latest.executionId;
  if (oldest === until) return { oldest, retries };
  let start = await readStart(server, latest, options);
  while (start.previous) {
    const { previous, retryOf } = start;
    if (retryOf) retries.set(retryOf, oldest);
    if (previous === until) return { oldest: until, retries };
    const earlier = await readStart(server, { id, executionId: previous }, options).catch(ignoreNotFound);
    if (!earlier) break;
    [oldest, start] = [previous, earlier];
  }
  return { oldest, retries };
}

/** The execution in which the run goes on after `entry`, if that closed this one. */
export async function successor(server: Server, execution: Execution, entry: Entry, options: CallOptions) {
  if (entry.type === 'continued') return entry.executionId;
  if (entry.type !== 'closed' || !entry.terminated) return undefined;
  const own = await server.describe(execution, options);
  const { id } = execution;
  let later = await server.describe({ id }, options);
  // The execution that replaced this one may have been retried since.
  while (later.info.firstRunId !== own.info.firstRunId) {
    const first = { id, executionId: later.info.firstRunId! };
    const retryOf = (await readStart(server, first, options).catch(ignoreNotFound))?.retryOf;
    if (!retryOf) return undefined;
    later = await server.describe({ id, executionId: retryOf }, options);
  }
  return later.executionId === own.executionId ? undefined : later.executionId;
}

/** Waits for the run's last execution to close, and returns it with its last entry. It starts at `from`, or at the latest. */
export async function untilClosed(server: Server, id: string, from?: string) {
  const options = { wait: true };
  let executionId = from ?? (await server.describe({ id }, options)).executionId;
  for (;;) {
    const execution = { id, executionId };
    const entry = await askOnce(server, `last ${executionId}`, options, () => lastEntry(server, execution));
    const next = entry && (await successor(server, execution, entry, options));
    if (next) executionId = next;
    else if (entry?.type === 'closed') return { execution, entry };
  }
}

async function lastEntry(server: Server, execution: Execution): Promise<Entry | undefined> {
  for await (const entry of readHistory(server, execution, { wait: true, part: 'last' })) return entry;
  return undefined;
}

export async function endingOf(server: Server, id: string, from?: string): Promise<RunEnding> {
  const { execution, entry: last } = await untilClosed(server, id, from);
  if (last.ending) return last.ending;
  const reader = new EventReader(id);
  for await (const entry of readHistory(server, execution, { wait: true })) {
    for (const event of reader.read(entry)) if (event.type === 'end') return event.ending;
  }
  throw new Error(`The history of run ${JSON.stringify(id)} has no end.`);
}
