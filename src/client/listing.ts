/** Lists and describes runs from their memos, which needs no worker. No user's text goes into a visibility query. */
import { tsToDate } from '@temporalio/common';
import { MEMO_KEY, type RunMemo, type RunPhase, taskOf, WORKFLOWS } from '../protocol';
import { readStart } from './history/read';
import { type Description, ignoreNotFound, type Server } from './transport/server';

type Info = Description['info'];

export interface RunSummary extends RunMemo {
  id: string;
  taskQueue: string;
  startedAt: Date;
  endedAt?: Date;
}

const STATUS = { completed: 2, cancelled: 4, terminated: 5, continued: 6, timedOut: 7 };
/** In the memo of a run that was retried: when it first started. */
export const FIRST_START_KEY = 'holdfastFirstStart';
/** An upper bound on the time between the end of an execution and the start of the one that continues it. */
const HANDOVER_MS = 60_000;

export const isOpen = (info: Info): boolean => !info.closeTime || Number(info.status) === STATUS.continued;

export const wasTerminated = (info: Info): boolean =>
  [STATUS.terminated, STATUS.timedOut].includes(Number(info.status));

export const isSubAgent = ({ execution, parentExecution: parent }: Info): boolean =>
  Boolean(parent) && execution!.workflowId!.startsWith(`${parent!.workflowId}/`);

export const memoOf = (server: Server, info: Info): Promise<RunMemo | undefined> =>
  server.decode<RunMemo>(info.memo?.fields?.[MEMO_KEY], info.execution!.workflowId!);

export async function summaryOf(server: Server, info: Info): Promise<RunSummary> {
  const id = info.execution!.workflowId!;
  const memo = (await memoOf(server, info)) ?? (await memoOfStart(server, info));
  const summary = { id, ...memo, taskQueue: info.taskQueue!, startedAt: await startOf(server, info) };
  if (isOpen(info)) return summary;
  const { approvals, waiting, waits, ...rest } = summary;
  return { ...rest, state: endState(Number(info.status), memo.state), endedAt: tsToDate(info.closeTime!) };
}

async function startOf(server: Server, info: Info): Promise<Date> {
  const first = await server.decode<string>(info.memo?.fields?.[FIRST_START_KEY], info.execution!.workflowId!);
  return first ? new Date(first) : tsToDate(info.startTime!);
}

/** Goes by Temporal's status, because a terminated run had no chance to update its memo. */
function endState(status: number, noted: RunPhase): RunPhase {
  if (status === STATUS.completed) return noted === 'stopped' ? noted : 'completed';
  return status === STATUS.cancelled ? 'cancelled' : 'failed';
}

/** A run that was started without a client has no memo until a worker takes it. */
async function memoOfStart(server: Server, { execution }: Info): Promise<RunMemo> {
  const target = { id: execution!.workflowId!, executionId: execution!.runId! };
  const { agent = '', input = '' } = (await readStart(server, target).catch(ignoreNotFound))?.input ?? {};
  return { agent, task: taskOf(input), state: 'running' };
}

/** The open executions, then the closed ones, the latest to close first. */
export async function* executions(server: Server, which: 'all' | 'open'): AsyncGenerator<Info> {
  const query = `WorkflowType = '${WORKFLOWS.run}'${which === 'open' ? " AND ExecutionStatus = 'Running'" : ''}`;
  const request = { namespace: server.namespace, query, pageSize: 1_000 };
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await server.call((service) => service.listWorkflowExecutions({ ...request, nextPageToken }));
    yield* page.executions;
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}

/** Skips a run that we cannot decrypt, if it is on another task queue: another application may have its own keys. */
export const skipForeign = (info: Info, taskQueue: string) => (error: unknown) => {
  const isForeign = info.taskQueue !== taskQueue && (error as Error).name === 'EncryptionError';
  if (isForeign) return undefined;
  throw error;
};

/**
 * Yields runs by start time, newest first. Temporal lists them by end time, so each is held back until no run that is
 * still to be listed can have started after it.
 */
export async function* listRuns(server: Server, taskQueue: string, since?: Date): AsyncGenerator<RunSummary> {
  const seen = new Set<string>();
  const held = new Map<string, RunSummary>();
  const earliest = since?.getTime() ?? 0;
  function releaseStartedSince(time: number): RunSummary[] {
    const runs = [...held.values()].filter(({ startedAt }) => startedAt.getTime() >= Math.max(time, earliest));
    for (const { id } of runs) held.delete(id);
    return runs.sort((a, b) => b.startedAt.getTime() - a.startedAt.getTime());
  }

  let releasedTo = Infinity;
  for await (const info of executions(server, 'all')) {
    // Every run that is still to be listed started before this time.
    const latestStart = info.closeTime ? tsToDate(info.closeTime).getTime() + HANDOVER_MS : Infinity;
    if (latestStart < earliest) break;
    // Releasing sorts all that is held, so do it only when that time has moved a good way.
    if (latestStart < releasedTo - HANDOVER_MS) {
      releasedTo = latestStart;
      yield* releaseStartedSince(latestStart);
    }

    const id = info.execution!.workflowId!;
    // A run that continued as new started when its earliest execution did.
    const later = held.get(id);
    if (later && Number(info.status) === STATUS.continued) later.startedAt = await startOf(server, info);
    if (seen.has(id)) continue;
    seen.add(id);
    const summary = await summaryOf(server, info).catch(skipForeign(info, taskQueue));
    if (summary) held.set(id, summary);
  }
  yield* releaseStartedSince(0);
}

export async function describeRun(server: Server, id: string): Promise<RunSummary & { executionId: string }> {
  const { info, executionId } = await server.describe({ id });
  const first =
    info.firstRunId && info.firstRunId !== executionId
      ? await server.describe({ id, executionId: info.firstRunId }).catch(ignoreNotFound)
      : undefined;
  return { ...(await summaryOf(server, info)), startedAt: await startOf(server, first?.info ?? info), executionId };
}
