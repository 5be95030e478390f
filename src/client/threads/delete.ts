import { type NextRun, type SentMessage, SIGNALS, threadWorkflowId, WORKFLOWS } from '../../protocol';
import { leaveBookmark } from '../bookmarks';
import { ThreadBusyError } from '../errors';
import { blobsOnlyOf, blobsOwnedBy, erase, keepId, refuseIfBlobs } from '../forget/erase';
import { historiesOfRuns, type History, infoOf, runsWithIds, tagsOf } from '../forget/histories';
import { untilClosed } from '../history/executions';
import { historyEvents } from '../history/pages';
import { isOpen } from '../listing';
import { inParallel } from '../parallel';
import { ignoreNotFound, type Server } from '../transport/server';
import { listedOn, runsAmong } from './runs';
import { allVisitorsOf, decoded, visitorsOf } from './state';
import { cancelInTurn } from './when-busy';

export interface DeleteThreadOptions {
  /** Cancels the thread's open runs, with no undo, and waits for them to end. Without it they throw ThreadBusyError. */
  cancel?: boolean;
  /** Also deletes the histories of its runs and their sub-agents, and the blobs of them all. */
  runs?: boolean;
  /** With `runs`: their ids stay in use, so that a request which is sent again throws RunExistsError. */
  keepIds?: boolean;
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
  const ofRuns = await historiesOfRuns(server, [...(await hiddenRuns(server, thread, ids, runs)), ...runs]);
  const ofThread = chain.map(({ executionId }) => ({ id, executionId, type: WORKFLOWS.thread }));
  if (options.runs) await refuseIfBlobs(server, `Thread ${JSON.stringify(thread)}`, [...ofThread, ...ofRuns]);
  // Listed first, so that a store that is down stops the call before it has deleted anything.
  const blobs = options.runs ? [...(await blobsOwnedBy(server, [id])), ...(await blobsOnlyOf(server, ofRuns))] : [];
  if (options.keepIds) await keepIds(server, ofRuns);
  if (ofRuns.length > 0) await leaveBookmark(server, 'deleted-runs');
  await erase(server, [...ofRuns, ...ofThread], blobs);
  return chain.length + runs.length + blobs.length > 0;
}

/** Its sub-agents by their memo, and runs whose id a placeholder or another run has taken. */
async function hiddenRuns(server: Server, thread: string, ids: string[], found: { id: string }[]): Promise<History[]> {
  const hidden = new Set(ids);
  for (const { id } of found) hidden.delete(id);
  const runs = await runsWithIds(server, hidden);
  const tags = await inParallel(runs, (run) => tagsOf(server, run));
  return runs.filter((_, index) => tags[index]?.thread === thread);
}

/** It comes before the deletion, so that an id is at no time free. */
async function keepIds(server: Server, histories: History[]): Promise<void> {
  const runs = histories.filter(({ type }) => type === WORKFLOWS.run);
  const steering = await inParallel(runs, (run) => steeringIds(server, run).catch(ignoreNotFound));
  const ids = new Set([...runs.map(({ id }) => id), ...steering.flatMap((each) => each ?? [])]);
  await inParallel([...ids], async (id) => {
    const latest = (await infoOf(server, { id }))?.execution!.runId;
    if (!latest || runs.some(({ executionId }) => executionId === latest)) await keepId(server, id);
  });
}

/** The ids of the starts that steered this run. Sent again to an empty thread, each would begin a run with its id. */
async function steeringIds(server: Server, run: History): Promise<string[]> {
  const ids = [];
  for await (const { workflowExecutionSignaledEventAttributes: signal } of historyEvents(server, run)) {
    if (signal?.signalName !== SIGNALS.send) continue;
    const [message, nextRun] = signal.input?.payloads ?? [];
    const id = (await decoded<NextRun | null>(server, nextRun, run.id))?.id;
    if (typeof id === 'string' && id === (await decoded<SentMessage | null>(server, message, run.id))?.id) ids.push(id);
  }
  return ids;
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
