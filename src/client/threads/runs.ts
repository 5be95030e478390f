/** Finds the runs of a thread, with no worker. */
import type { Payload } from '@temporalio/common';
import { isOutage } from '../../blobs/outage';
import { SIGNALS, THREAD_KEY, threadWorkflowId } from '../../protocol';
import { isId } from '../../text';
import { readStart } from '../history/read';
import { executions, isOpen } from '../listing';
import type { HistoryEvent } from '../transport/sdk-internals';
import { type Description, ignoreGone, ignoreNotFound, type Server } from '../transport/server';

/** Who has come and gone in one execution of a thread. An id may be junk, or in use by another run by now. */
export interface Visitors {
  executionId: string;
  previous?: string;
  /** The first has the turn. A run that was terminated stays here. */
  queue: string[];
  /** The latest to leave is last. */
  left: string[];
}

/** Skips what it cannot decode: anyone can send a signal, and a thread whose key is lost can still be deleted. */
export const decoded = <Value>(server: Server, payload: Payload | undefined, id: string) =>
  server.decode<Value>(payload, id).catch((error: unknown) => {
    if (isOutage(error)) throw error;
    return undefined;
  });

export async function visitorsOf(server: Server, thread: string, executionId?: string): Promise<Visitors | undefined> {
  const id = threadWorkflowId(thread);
  const [first, ...events] = (await historyOf(server, id, executionId).catch(ignoreNotFound)) ?? [];
  const started = first?.workflowExecutionStartedEventAttributes;
  if (!started) return undefined;
  const queue = new Set((await decoded<{ queue?: string[] }>(server, started.input?.payloads?.[0], id))?.queue);
  const left: string[] = [];
  for (const event of events) {
    const { signalName, input, externalWorkflowExecution } = event.workflowExecutionSignaledEventAttributes ?? {};
    // The run that is given its turn is named outside any payload.
    const runId =
      signalName === SIGNALS.join
        ? await decoded(server, input?.payloads?.[0], id)
        : event.signalExternalWorkflowExecutionInitiatedEventAttributes?.workflowExecution?.workflowId;
    if (isId(runId)) queue.add(runId);
    const leaver = signalName === SIGNALS.leave && externalWorkflowExecution?.workflowId;
    if (!leaver) continue;
    queue.delete(leaver);
    left.push(leaver);
  }
  return {
    executionId: executionId ?? started.originalExecutionRunId!,
    previous: started.continuedExecutionRunId || undefined,
    queue: [...queue],
    left,
  };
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

export async function historyOf(server: Server, id: string, executionId?: string): Promise<HistoryEvent[]> {
  const events: HistoryEvent[] = [];
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await server.callOn({ id, executionId }, (service, target) =>
      service.getWorkflowExecutionHistory({ ...target, nextPageToken }),
    );
    events.push(...(page.history?.events ?? []));
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
  return events;
}

/** The ids that the listing has for the thread. Only it knows of a delayed run, and of runs from before a deletion. */
export async function listedOn(server: Server, thread: string, which: 'all' | 'open'): Promise<string[]> {
  const ids = [];
  for await (const { execution, memo } of executions(server, which, { thread })) {
    const id = execution!.workflowId!;
    if ((await decoded(server, memo?.fields?.[THREAD_KEY], id)) === thread) ids.push(id);
  }
  return ids;
}

/** Those of `ids` that are runs of the thread, in the same order. */
export async function runsAmong(server: Server, thread: string, ids: string[], which: 'all' | 'open') {
  const runs: Description[] = [];
  for (const id of new Set(ids)) {
    const run = await server.describe({ id }).catch(ignoreNotFound);
    if (!run || (which === 'open' && !isOpen(run.info))) continue;
    const start = await readStart(server, run).catch(ignoreGone);
    const its = start ? start.input.thread : await decoded(server, run.info.memo?.fields?.[THREAD_KEY], id);
    if (its === thread) runs.push(run);
  }
  return runs;
}
