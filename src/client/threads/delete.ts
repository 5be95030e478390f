import { BlobError, SET_A_STORE } from '../../blobs';
import type { ListedBlob } from '../../blobs/store';
import { endWorkflowId, threadWorkflowId, WORKFLOWS } from '../../protocol';
import { referencesOf } from '../blobs/references';
import { ThreadBusyError } from '../errors';
import type { Entry } from '../history/entries';
import { untilClosed } from '../history/executions';
import { readHistory } from '../history/read';
import { executions, isOpen } from '../listing';
import { type Execution, ignoreGone, ignoreNotFound, type Server } from '../transport/server';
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
  const histories = await executionsOf(server, runs);
  const ofThread = chain.map(({ executionId }) => ({ id, executionId }));
  if (options.runs && !server.store) {
    await refuseIfBlobs(server, thread, ofThread, WORKFLOWS.thread);
    await refuseIfBlobs(server, thread, histories, WORKFLOWS.run);
  }
  // Listed first, so that a store that is down stops the call before it has deleted anything.
  const blobs = options.runs ? await blobsOwnedBy(server, [id, ...histories.map((each) => each.id)]) : [];
  for (const execution of histories) {
    await deleteExecution(server, { id: endWorkflowId(execution.executionId) });
    await deleteExecution(server, execution);
  }

  // Deleting takes effect a moment later. Terminating first makes the next run start afresh.
  await server
    .callOn({ id }, (service, { namespace, execution }) =>
      service.terminateWorkflowExecution({
        namespace,
        workflowExecution: execution,
        reason: 'The thread was deleted.',
      }),
    )
    .catch(ignoreNotFound);
  for (const execution of ofThread) await deleteExecution(server, execution);
  for (const blob of blobs) await server.store!.delete(blob);
  return chain.length + runs.length + blobs.length > 0;
}

/** Without the store, the call would report a thread as gone whose files are still there. */
async function refuseIfBlobs(server: Server, thread: string, histories: Execution[], workflowType: string) {
  for (const execution of histories) {
    const first = await referencesOf(server, execution, workflowType).next().catch(ignoreNotFound);
    if (!first?.value) continue;
    const problem = `Thread ${JSON.stringify(thread)} has data in a blob store, and none is set here.`;
    throw new BlobError('no_store', `Nothing was deleted. ${problem} ${SET_A_STORE}`);
  }
}

/** A reference never leaves the thread or run that owns its blob, so nothing else refers to these. */
async function blobsOwnedBy({ store, namespace }: Server, workflowIds: string[]): Promise<ListedBlob[]> {
  const blobs = [];
  for (const id of new Set(workflowIds)) for await (const blob of store?.list(namespace, id) ?? []) blobs.push(blob);
  return blobs;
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

/** Histories name the executions that they continue and their sub-agents. Only the listing has those that were reset. */
async function executionsOf(server: Server, runs: Required<Execution>[]): Promise<Required<Execution>[]> {
  if (runs.length === 0) return [];
  const found = new Map<string, Required<Execution>>();
  async function visit({ id, executionId }: Required<Execution>): Promise<void> {
    if (found.has(executionId)) return;
    found.set(executionId, { id, executionId });
    for await (const entry of readHistory(server, { id, executionId }, {})) {
      const named = namedBy(id, entry);
      if (named) await visit(named).catch(ignoreGone);
    }
  }
  for (const run of runs) await visit(run).catch(ignoreGone);

  const ids = new Set([...found.values()].map(({ id }) => id));
  for await (const { execution } of executions(server, 'all')) {
    const id = execution!.workflowId!;
    if (ids.has(id)) await visit({ id, executionId: execution!.runId! }).catch(ignoreGone);
  }
  const latest = new Set(runs.map(({ executionId }) => executionId));
  const others = [...found.values()].filter(({ executionId }) => !latest.has(executionId));
  return [...others.reverse(), ...runs];
}

function namedBy(id: string, entry: Entry): Required<Execution> | undefined {
  if (entry.type === 'child') return entry;
  const executionId = entry.type === 'started' ? entry.previous : entry.type === 'continued' && entry.executionId;
  return executionId ? { id, executionId } : undefined;
}

async function deleteExecution(server: Server, target: Execution): Promise<void> {
  await server
    .callOn(target, (service, { namespace, execution }) =>
      service.deleteWorkflowExecution({ namespace, workflowExecution: execution }),
    )
    .catch(ignoreNotFound);
}
