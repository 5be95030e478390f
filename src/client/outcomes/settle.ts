/** Settles an unknown outcome, by a person's word or by the tool's `reconcile`. Both take a worker. */
import { WorkflowNotFoundError } from '@temporalio/client';
import { outcomeWorkflowId, parseSettlement, type SettleAnswer, type Settlement, UPDATES } from '../../protocol';
import { query, type QueryOptions } from '../transport/query';
import { METADATA_QUERY } from '../transport/sdk-internals';
import type { Server } from '../transport/server';
import { describeOutcome } from './report';
import type { TerminatedRuns } from './terminated';

export type SettleErrorCode = 'malformed' | 'unauthorized' | 'already_settled' | 'not_found' | 'no_worker';

/** A settlement was refused, and changed nothing. */
export class SettleError extends Error {
  override name = 'SettleError';

  constructor(
    readonly code: SettleErrorCode,
    message: string,
    /** With `already_settled`: the one that stands. */
    readonly settlement?: Settlement,
  ) {
    super(message);
  }
}

/** What a tool's `reconcile` has found. */
export type Reconciliation = Settlement | { type: 'unknown'; cause: string };

const WORKER_MS = 10_000;
const COMPLETED = 2;

export const notFound = (id: string) =>
  new SettleError('not_found', `No unknown outcome ${JSON.stringify(id)} is open. Check the id, or list them.`);

function alreadySettled(id: string, settlement: Settlement) {
  const by = settlement.by === undefined ? '' : ` by ${JSON.stringify(settlement.by)}`;
  const finding = settlement.type === 'happened' ? 'happened' : 'did not happen';
  const message = `The outcome ${JSON.stringify(id)} was settled already${by}: it ${finding}.`;
  return new SettleError('already_settled', message, settlement);
}

export async function settle(server: Server, terminated: TerminatedRuns, id: string, given: Settlement): Promise<void> {
  const settlement = parseSettlement(given);
  if (typeof settlement === 'string') throw new SettleError('malformed', settlement);
  await update(server, await reach(server, terminated, id), UPDATES.settle, settlement);
}

export async function reconcile(server: Server, terminated: TerminatedRuns, id: string): Promise<Reconciliation> {
  return update(server, await reach(server, terminated, id), UPDATES.reconcile);
}

/**
 * Makes sure that the outcome is filed and open, and that a worker answers for it. An update that no worker takes
 * cannot be called back, and would be applied later. Gives the id that it is filed under.
 */
async function reach(server: Server, terminated: TerminatedRuns, id: string): Promise<string> {
  const info = await describeOutcome(server, id);
  if (info?.closeTime) throw await whyClosed(server, id);
  if (info) {
    await query(server, { id: outcomeWorkflowId(id) }, METADATA_QUERY, byWorkerOn(info.taskQueue!));
    return id;
  }
  const unfiled = (await terminated.unfiled()).find(({ outcome }) => outcome.id === id);
  const filed = unfiled && (await terminated.file(unfiled, byWorkerOn(unfiled.outcome.taskQueue)));
  // A key or a thread may have filed it meanwhile.
  if (!filed && !(await describeOutcome(server, id))) throw notFound(id);
  return filed?.id ?? id;
}

const byWorkerOn = (taskQueue: string): QueryOptions => ({
  deadline: AbortSignal.timeout(WORKER_MS),
  noWorker: () => new SettleError('no_worker', `Nothing was settled: no worker answered on task queue "${taskQueue}".`),
});

async function update(server: Server, id: string, name: string, settlement?: Settlement): Promise<Reconciliation> {
  const handle = server.temporal.workflow.getHandle(outcomeWorkflowId(id));
  const answer = await server
    .call(() => handle.executeUpdate<SettleAnswer, [unknown]>(name, { args: [settlement] }))
    .catch(async (error: unknown) => {
      throw error instanceof WorkflowNotFoundError ? await whyClosed(server, id) : error;
    });
  switch (answer.type) {
    case 'settled':
      // Readers find a settlement in the workflow's result, which can come a moment after this answer.
      await server.call(() => handle.result(), { signal: AbortSignal.timeout(WORKER_MS) }).catch(() => {});
      return answer.settlement;
    case 'still_unknown':
      return { type: 'unknown', cause: answer.message };
    case 'too_late':
      throw alreadySettled(id, answer.settlement);
    case 'malformed':
    case 'unauthorized':
      throw new SettleError(answer.type, answer.message);
  }
}

async function whyClosed(server: Server, id: string): Promise<SettleError> {
  const settlement = await settlementOf(server, id);
  return settlement ? alreadySettled(id, settlement) : notFound(id);
}

export async function settlementOf(server: Server, id: string): Promise<Settlement | undefined> {
  if (Number((await describeOutcome(server, id))?.status) !== COMPLETED) return undefined;
  const handle = server.temporal.workflow.getHandle(outcomeWorkflowId(id));
  return server.call(() => handle.result() as Promise<Settlement>);
}
