/** The one way to delete runs, other workflows and their blobs. */
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { BlobError, SET_A_STORE } from '../../blobs';
import type { ListedBlob } from '../../blobs/store';
import { referencesOf } from '../blobs/references';
import { inParallel } from '../parallel';
import { type Execution, ignoreNotFound, type Server } from '../transport/server';
import { type History, infoOf, othersWithIdsOf, withRelatives } from './histories';

/** No worker polls its task queue. */
const PLACEHOLDER = { type: 'holdfastDeleted', taskQueue: 'holdfast-deleted' };
const PATIENCE_MS = 300_000;

/** Without the store, a deletion would report as gone what still has files there. */
export async function refuseIfBlobs(server: Server, what: string, histories: History[]): Promise<void> {
  if (server.store) return;
  for (const history of histories) {
    const first = await referencesOf(server, history, history.type).next().catch(ignoreNotFound);
    if (!first?.value) continue;
    const problem = `${what} has data in a blob store, and none is set here.`;
    throw new BlobError('no_store', `Nothing was deleted. ${problem} ${SET_A_STORE}`);
  }
}

export async function blobsOwnedBy({ store, namespace }: Server, workflowIds: string[]): Promise<ListedBlob[]> {
  const blobs = [];
  for (const id of new Set(workflowIds)) for await (const blob of store?.list(namespace, id) ?? []) blobs.push(blob);
  return blobs;
}

export async function unusedAmong(server: Server, blobs: ListedBlob[], kept: History[]): Promise<ListedBlob[]> {
  if (blobs.length === 0) return [];
  const used = new Set<string>();
  async function read(history: History): Promise<void> {
    for await (const ref of referencesOf(server, history, history.type)) used.add(ref);
  }
  await inParallel(kept, (history) => read(history).catch(ignoreNotFound));
  return blobs.filter(({ ref }) => !used.has(ref));
}

/** A reference never leaves the run that owns its blob. But a blob is owned by an id, which another run may have too. */
export async function blobsOnlyOf(server: Server, histories: History[]): Promise<ListedBlob[]> {
  const blobs = await blobsOwnedBy(
    server,
    histories.map(({ id }) => id),
  );
  if (blobs.length === 0) return [];
  return unusedAmong(server, blobs, await withRelatives(server, await othersWithIdsOf(server, histories), histories));
}

/** Blobs go first, since only a history leads to them. Afterwards no id leads to one of the histories. */
export async function erase(server: Server, histories: History[], blobs: ListedBlob[]): Promise<void> {
  for (const blob of blobs) await server.store!.delete(blob);
  const deleted = new Set(histories.map(({ executionId }) => executionId));
  const latest = await inParallel([...new Set(histories.map(({ id }) => id))], (id) => infoOf(server, { id }));
  for (const history of histories) await deleteExecution(server, history);
  await inParallel(latest, async (info) => {
    if (!info || !deleted.has(info.execution!.runId!)) return;
    const id = info.execution!.workflowId!;
    await (info.closeTime ? freeId(server, id) : untilErased(server, [{ id, executionId: info.execution!.runId! }]));
  });
}

async function deleteExecution(server: Server, target: Execution): Promise<void> {
  await server
    .callOn(target, (service, { namespace, execution }) =>
      service.deleteWorkflowExecution({ namespace, workflowExecution: execution }),
    )
    .catch(ignoreNotFound);
}

/**
 * Temporal deletes an open workflow at once, but keeps one that has just closed for half a minute or more. An id leads
 * only to its latest execution. So a placeholder takes the id, and is deleted while it is open.
 */
async function freeId(server: Server, id: string): Promise<void> {
  const placeholder = await startPlaceholder(server, id);
  if (!placeholder) return;
  await deleteExecution(server, placeholder);
  await untilErased(server, [placeholder]);
}

/** Leaves a closed placeholder under the id, so that no run can start with it until retention has removed that. */
export async function keepId(server: Server, id: string): Promise<void> {
  const placeholder = await startPlaceholder(server, id);
  if (!placeholder) return;
  await server.callOn(placeholder, (service, { namespace, execution }) =>
    service.terminateWorkflowExecution({ namespace, workflowExecution: execution }),
  );
}

/** Undefined if an open workflow has the id. */
async function startPlaceholder(server: Server, id: string): Promise<Required<Execution> | undefined> {
  const options = { workflowId: id, taskQueue: PLACEHOLDER.taskQueue, workflowExecutionTimeout: '1m' } as const;
  const started = await server.temporal.workflow.start(PLACEHOLDER.type, options).catch((error: unknown) => {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  });
  return started ? { id, executionId: started.firstExecutionRunId } : undefined;
}

/** Waits for Temporal to carry the deletions out. */
export async function untilErased(server: Server, executions: Required<Execution>[]): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  let pauseMs = 10;
  for (const execution of executions) {
    while (await infoOf(server, execution)) {
      if (Date.now() > deadline)
        throw new Error(
          `Temporal has agreed to delete ${JSON.stringify(execution.id)}, but still has it. Try again later.`,
        );
      await sleep((pauseMs = Math.min(pauseMs * 2, 1_000)));
    }
  }
}
