/** Lists and describes runs from their memos, which needs no worker. */
import {
  type Labels,
  LABELS_KEY,
  MEMO_KEY,
  type Replaced,
  REPLACES_KEY,
  type RunContext,
  type RunMemo,
  type RunPhase,
  taskOf,
  WORKFLOWS,
} from '../protocol';
import { candidates, type ListingFilter } from './filter/query';
import type { Pace } from './filter/requests';
import { readStart } from './history/read';
import { type Description, ignoreNotFound, type Server } from './transport/server';
import { tsToDate } from './transport/sdk-internals';

type Info = Description['info'];

export interface RunSummary extends RunMemo {
  id: string;
  /** The workflow that started it as a child: a sub-agent's caller, or a workflow of your own. */
  parentId?: string;
  labels?: Labels;
  /** The message of its thread that its input takes the place of. */
  replaces?: Replaced;
  taskQueue: string;
  startedAt: Date;
  endedAt?: Date;
}

const STATUS = { completed: 2, cancelled: 4, terminated: 5, continued: 6, timedOut: 7 };
/** In the memo of a run that was retried: when it first started. */
export const FIRST_START_KEY = 'holdfastFirstStart';

/** In the memo of an execution that only undoes: when the run ended. */
export const END_BEFORE_UNDO_KEY = 'holdfastEndBeforeUndo';

export const wasUndone = (info: Info): boolean => info.memo?.fields?.[END_BEFORE_UNDO_KEY] !== undefined;

export const hasContinued = (info: Info): boolean => Number(info.status) === STATUS.continued;

export const isOpen = (info: Info): boolean => !info.closeTime || hasContinued(info);

export const closedAt = (info: Info): number => tsToDate(info.closeTime!).getTime();

export const wasTerminated = (info: Info): boolean =>
  [STATUS.terminated, STATUS.timedOut].includes(Number(info.status));

/** A run with a parent may also be the child of one of the user's own workflows. Its start tells the two apart. */
export async function isSubAgent(server: Server, { execution, parentExecution }: Info): Promise<boolean> {
  if (!parentExecution) return false;
  return (await readStart(server, { id: execution!.workflowId!, executionId: execution!.runId! })).isSubAgent;
}

export const memoOf = (server: Server, info: Info): Promise<RunMemo | undefined> =>
  server.decode<RunMemo>(info.memo?.fields?.[MEMO_KEY], info.execution!.workflowId!);

export async function summaryOf(server: Server, info: Info): Promise<RunSummary> {
  const id = info.execution!.workflowId!;
  const memo = (await memoOf(server, info)) ?? (await memoOfStart(server, info));
  const labels = await server.decode<Labels>(info.memo?.fields?.[LABELS_KEY], id);
  const replaces = await server.decode<Replaced>(info.memo?.fields?.[REPLACES_KEY], id);
  const parentId = info.parentExecution?.workflowId;
  const summary = {
    id,
    ...(parentId && { parentId }),
    ...memo,
    ...(labels && { labels }),
    ...(replaces && { replaces }),
    taskQueue: info.taskQueue!,
    startedAt: await startOf(server, info),
  };
  if (isOpen(info)) return summary;
  const { approvals, waiting, waits, ...rest } = summary;
  return { ...rest, state: endState(Number(info.status), memo.state), endedAt: await endOf(server, info) };
}

export async function endOf(server: Server, info: Info): Promise<Date> {
  const before = await server.decode<string>(info.memo?.fields?.[END_BEFORE_UNDO_KEY], info.execution!.workflowId!);
  return before ? new Date(before) : tsToDate(info.closeTime!);
}

export async function startOf(server: Server, info: Info): Promise<Date> {
  const first = await server.decode<string>(info.memo?.fields?.[FIRST_START_KEY], info.execution!.workflowId!);
  return first ? new Date(first) : tsToDate(info.startTime!);
}

/** Goes by Temporal's status, because a terminated run had no chance to update its memo. */
function endState(status: number, noted: RunPhase): RunPhase {
  if (status === STATUS.completed) return noted === 'stopped' ? noted : 'completed';
  return status === STATUS.cancelled ? 'cancelled' : 'failed';
}

/** A run that was started without a client has no memo until a worker takes it. */
async function memoOfStart(server: Server, { execution }: Info): Promise<RunMemo & { labels?: Labels }> {
  const target = { id: execution!.workflowId!, executionId: execution!.runId! };
  const { agent = '', input = '', labels } = (await readStart(server, target).catch(ignoreNotFound))?.input ?? {};
  return { agent, task: taskOf(input), state: 'running', ...(labels && { labels }) };
}

/** The open executions, then the closed ones, the latest to close first. Not all of them match `filter`. */
export function executions(
  server: Server,
  which: 'all' | 'open',
  filter?: ListingFilter,
  pace?: Pace,
): AsyncGenerator<Info> {
  const query = `WorkflowType = '${WORKFLOWS.run}'${which === 'open' ? " AND ExecutionStatus = 'Running'" : ''}`;
  return candidates(server, query, filter, pace);
}

/** Whether we cannot decode a run of another task queue: another application may have its own keys, converter or store. */
export function isForeign(error: unknown, info: Info, taskQueue: string): boolean {
  const { name, code } = error as Error & { code?: unknown };
  const cannotDecode =
    ['EncryptionError', 'ValueError'].includes(name) || (name === 'BlobError' && code === 'no_store');
  return cannotDecode && info.taskQueue !== taskQueue;
}

export const skipForeign = (info: Info, taskQueue: string) => (error: unknown) => {
  if (isForeign(error, info, taskQueue)) return undefined;
  throw error;
};

export async function contextOfRun(server: Server, id: string): Promise<RunContext> {
  const { executionId } = await server.describe({ id });
  return (await readStart(server, { id, executionId })).context ?? {};
}

export async function describeRun(server: Server, id: string): Promise<RunSummary & { executionId: string }> {
  return describedAs(server, await server.describe({ id }));
}

export async function describedAs(server: Server, { id, info, executionId }: Description) {
  const first =
    info.firstRunId && info.firstRunId !== executionId
      ? await server.describe({ id, executionId: info.firstRunId }).catch(ignoreNotFound)
      : undefined;
  return { ...(await summaryOf(server, info)), startedAt: await startOf(server, first?.info ?? info), executionId };
}
