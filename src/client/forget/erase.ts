/** The one way to delete runs, other workflows and their blobs. */
import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import pLimit from 'p-limit';
import { BlobError, SET_A_STORE } from '../../blobs';
import type { ListedBlob } from '../../blobs/store';
import { endWorkflowId, isPlain, WORKFLOWS } from '../../protocol';
import { referencesOf } from '../blobs/references';
import { candidates } from '../filter/query';
import type { Entry } from '../history/entries';
import { readHistory } from '../history/read';
import { type Execution, ignoreGone, ignoreNotFound, type Server } from '../transport/server';

/** One execution, and its workflow's type. */
export interface History extends Required<Execution> {
  type: string;
}

/** No worker polls its task queue. */
const PLACEHOLDER = { type: 'holdfastDeleted', taskQueue: 'holdfast-deleted' };
const PARALLEL_CALLS = 8;
const PATIENCE_MS = 300_000;

export function inParallel<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  const limit = pLimit(PARALLEL_CALLS);
  return Promise.all(items.map((item) => limit(() => work(item))));
}

export const infoOf = async (server: Server, execution: Execution) =>
  (await server.describeWorkflow(execution).catch(ignoreNotFound))?.workflowExecutionInfo ?? undefined;

/**
 * Every execution of these runs and of their sub-agents, each after its `onEnd`, with `runs` themselves last. Histories
 * name the executions that they continue and their sub-agents. Only the listing has those that were reset.
 */
export async function historiesOfRuns(server: Server, runs: Required<Execution>[]): Promise<History[]> {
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
  for (const listed of await listedWith(server, WORKFLOWS.run, ids)) await visit(listed).catch(ignoreGone);

  const given = new Set(runs.map(({ executionId }) => executionId));
  const others = [...found.values()].filter(({ executionId }) => !given.has(executionId));
  const withEnds = await inParallel([...others.reverse(), ...runs], async ({ id, executionId }) => {
    const endId = endWorkflowId(executionId);
    const end = await infoOf(server, { id: endId });
    const run = { id, executionId, type: WORKFLOWS.run };
    return end ? [{ id: endId, executionId: end.execution!.runId!, type: WORKFLOWS.end }, run] : [run];
  });
  return withEnds.flat();
}

function namedBy(id: string, entry: Entry): Required<Execution> | undefined {
  if (entry.type === 'child') return entry;
  const executionId = entry.type === 'started' ? entry.previous : entry.type === 'continued' && entry.executionId;
  return executionId ? { id, executionId } : undefined;
}

/** The listed executions that have one of `ids`. An id that cannot go into a query takes the whole listing. */
async function listedWith(server: Server, type: string, ids: Set<string>): Promise<History[]> {
  const ofType = `WorkflowType = '${type}'`;
  const arePlain = [...ids].every((id) => isPlain(id.replaceAll('/', '-')));
  const listed = [];
  for (const query of arePlain ? [...ids].map((id) => `${ofType} AND WorkflowId = '${id}'`) : [ofType]) {
    for await (const { execution } of candidates(server, query))
      if (ids.has(execution!.workflowId!))
        listed.push({ id: execution!.workflowId!, executionId: execution!.runId!, type });
  }
  return listed;
}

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

/** A reference never leaves the thread or run that owns its blob, so nothing else refers to these. */
export async function blobsOwnedBy({ store, namespace }: Server, workflowIds: string[]): Promise<ListedBlob[]> {
  const blobs = [];
  for (const id of new Set(workflowIds)) for await (const blob of store?.list(namespace, id) ?? []) blobs.push(blob);
  return blobs;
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
  const options = { workflowId: id, taskQueue: PLACEHOLDER.taskQueue, workflowExecutionTimeout: '1m' } as const;
  const started = await server.temporal.workflow.start(PLACEHOLDER.type, options).catch((error: unknown) => {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
  });
  if (!started) return;
  const placeholder = { id, executionId: started.firstExecutionRunId };
  await deleteExecution(server, placeholder);
  await untilErased(server, [placeholder]);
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
