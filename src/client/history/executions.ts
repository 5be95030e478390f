/** A run is a chain of executions: continue-as-new adds one, and a reset replaces the last. */
import type { RunEnding } from '../../protocol';
import type { Entry } from './entries';
import { readHistory, readStart } from './read';
import { type CallOptions, type Execution, ignoreNotFound, type Server } from '../transport/server';
import { EventReader } from './event-reader';

/** The first execution, or the oldest that the namespace's retention has left. */
export async function oldestExecution(server: Server, latest: Required<Execution>, options: CallOptions) {
  const { id } = latest;
  let { executionId } = latest;
  let { previous } = await readStart(server, latest, options);
  while (previous) {
    const start = await readStart(server, { id, executionId: previous }, options).catch(ignoreNotFound);
    if (start) executionId = previous;
    previous = start?.previous;
  }
  return executionId;
}

/** The execution in which the run goes on after `entry`, if that closed this one. */
export async function successor(server: Server, execution: Execution, entry: Entry, options: CallOptions) {
  if (entry.type === 'continued') return entry.executionId;
  if (entry.type !== 'closed' || !entry.terminated) return undefined;
  const own = await server.describe(execution, options);
  const latest = await server.describe({ id: execution.id }, options);
  const wasReset = latest.executionId !== own.executionId && latest.info.firstRunId === own.info.firstRunId;
  return wasReset ? latest.executionId : undefined;
}

/** Waits for the run's last execution to close, and returns it with its last entry. */
export async function untilClosed(server: Server, id: string) {
  const options = { wait: true };
  let { executionId } = await server.describe({ id }, options);
  for (;;) {
    const execution = { id, executionId };
    for await (const entry of readHistory(server, execution, { ...options, only: 'last' })) {
      const next = await successor(server, execution, entry, options);
      if (next) executionId = next;
      else if (entry.type === 'closed') return { execution, entry };
    }
  }
}

export async function endingOf(server: Server, id: string): Promise<RunEnding> {
  const { execution, entry: last } = await untilClosed(server, id);
  if (last.ending) return last.ending;
  const reader = new EventReader(id);
  for await (const entry of readHistory(server, execution, { wait: true })) {
    for (const event of reader.read(entry)) if (event.type === 'end') return event.ending;
  }
  throw new Error(`The history of run ${JSON.stringify(id)} has no end.`);
}
