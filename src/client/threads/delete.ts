import { threadWorkflowId, WORKFLOWS } from '../../protocol';
import { ThreadBusyError } from '../errors';
import { blobsOwnedBy, erase, historiesOfRuns, refuseIfBlobs } from '../forget/erase';
import { untilClosed } from '../history/executions';
import { isOpen } from '../listing';
import type { Server } from '../transport/server';
import { listedOn, runsAmong } from './runs';
import { allVisitorsOf, visitorsOf } from './state';
import { cancelInTurn } from './when-busy';

export interface DeleteThreadOptions {
  /** Cancels the thread's open runs, with no undo, and waits for them to end. Without it they throw ThreadBusyError. */
  cancel?: boolean;
  /** Also deletes the histories of its runs and their sub-agents, and the blobs of them all. */
  runs?: boolean;
}

/** What points to other histories is deleted after them, so a call that was cut short can be made again. */
export async function deleteThread(server: Server, thread: string, options: DeleteThreadOptions): Promise<boolean> {
  if (options.runs) server.checkOwnsStore();
  await endOpenRuns(server, thread, options);
  const chain = await allVisitorsOf(server, thread);

  const ids = options.runs
    ? [...chain.flatMap(({ left, queue }) => [...left, ...queue]), ...(await listedOn(server, thread, 'all'))]
    : [];
  const runs = await runsAmong(server, thread, ids, 'all');
  // One may have started during the search.
  const open = runs.filter(({ info }) => isOpen(info)).map(({ id }) => id);
  if (open.length > 0) throw new ThreadBusyError(thread, open);
  const id = threadWorkflowId(thread);
  const ofRuns = await historiesOfRuns(server, runs);
  const ofThread = chain.map(({ executionId }) => ({ id, executionId, type: WORKFLOWS.thread }));
  if (options.runs) await refuseIfBlobs(server, `Thread ${JSON.stringify(thread)}`, [...ofThread, ...ofRuns]);
  // Listed first, so that a store that is down stops the call before it has deleted anything.
  const blobs = options.runs ? await blobsOwnedBy(server, [id, ...ofRuns.map((each) => each.id)]) : [];
  await erase(server, [...ofRuns, ...ofThread], blobs);
  return chain.length + runs.length + blobs.length > 0;
}

async function endOpenRuns(server: Server, thread: string, { cancel }: DeleteThreadOptions): Promise<void> {
  for (;;) {
    const listed = await listedOn(server, thread, 'open');
    const queue = (await visitorsOf(server, thread))?.queue ?? [];
    const open = await runsAmong(server, thread, [...queue, ...listed], 'open');
    const ids = open.map(({ id }) => id);
    if (ids.length === 0) return;
    if (!cancel) throw new ThreadBusyError(thread, ids);
    await cancelInTurn(server, open);
    for (const id of ids) await untilClosed(server, id);
  }
}
