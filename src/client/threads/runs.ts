/** Finds the runs of a thread, with no worker. */
import { THREAD_KEY } from '../../protocol';
import { readStart } from '../history/read';
import { executions, isOpen } from '../listing';
import { type Description, ignoreGone, ignoreNotFound, type Server } from '../transport/server';
import { decoded } from './state';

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
