/** Finds pending approvals with no worker: in memos, and in history for what a memo had no room for. */
import { z } from 'zod';
import { options } from '../agent/definition';
import { type Approval, MEMO_KEY, type RunMemo } from '../protocol';
import { type RunFilter, runFilter } from './filter/filter';
import { matcherOf } from './filter/matcher';
import { byTime, pageOf, type PageOptions, pageOptions } from './filter/page';
import type { Entry } from './history/entries';
import { readHistory } from './history/read';
import { readFromStepOf } from './history/recent';
import type { Pace } from './filter/requests';
import { withAllDecisions } from './history/released';
import { executions, isOpen, memoOf, type RunSummary, skipForeign, summaryOf } from './listing';
import { inParallel } from './parallel';
import { countQueuedBehind, threadOf, withQueuedBehind } from './queued-behind';
import { type Description, type Execution, ignoreGone, ignoreNotFound, type Server } from './transport/server';
import { EventReader } from './history/event-reader';

type Place = Pick<Approval, 'id' | 'requestedAt'>;

export interface ApprovalsOptions extends RunFilter, PageOptions<Place> {}

export const approvalsOptions = options({ ...runFilter, ...pageOptions({ requestedAt: z.iso.datetime() }) });

export const waitingOptions = options(runFilter).omit({ state: true });

const oldestFirst = byTime<Place>(({ requestedAt }) => requestedAt);

/** Drops expired approvals, which stay in a memo until a worker closes them, and sorts the rest oldest first. */
const unexpired = (approvals: Approval[]): Approval[] =>
  approvals
    .filter(({ expiresAt }) => Date.parse(expiresAt) > Date.now())
    .sort((a, b) => Date.parse(a.requestedAt) - Date.parse(b.requestedAt));

/**
 * The pending approvals of a run and of its running sub-agents, with their arguments uncut. A memo can lag a moment behind
 * an `approval` event, and history does not.
 */
export async function approvalsOfRun(
  server: Server,
  execution: Execution,
  from: 'memo' | 'history' = 'memo',
): Promise<Approval[]> {
  return approvalsIn(server, await server.describe(execution), from);
}

/** As `approvalsOfRun`, with `queuedBehind`. */
export async function approvalsToShow(server: Server, id: string): Promise<Approval[]> {
  const run = await server.describe({ id });
  const approvals = await approvalsIn(server, run, 'memo');
  return approvals.length > 0 ? withQueuedBehind(approvals, await countQueuedBehind(server, run.info)) : [];
}

async function approvalsIn(server: Server, run: Description, from: 'memo' | 'history'): Promise<Approval[]> {
  const { info, pendingChildren } = run;
  if (!isOpen(info)) return [];
  const memo = await memoOf(server, info);
  const ofChildren = pendingChildren.map(({ workflowId }) =>
    approvalsOfRun(server, { id: workflowId! }, from).catch(ignoreNotFound),
  );
  const own = from === 'memo' ? ownApprovals(server, info, 'whole', memo) : fromHistory(server, info, memo);
  const all = await Promise.all([own, ...ofChildren]);
  return unexpired(all.flatMap((each) => each ?? []));
}

/** `info` is the run's entry in the listing. */
export interface WaitingRun {
  run: RunSummary;
  info: Description['info'];
}

/** The open runs that wait, each with all of its pending approvals. One listing gives nearly all of it. */
export async function waitingRuns(server: Server, taskQueue: string, which: RunFilter, pace?: Pace) {
  const matches = await matcherOf(server, which);
  const byExecution = new Map<string, WaitingRun>();
  const queuedOn = new Map<string | undefined, Set<string>>();
  async function read(info: Description['info']): Promise<void> {
    // A run that has no memo yet does not wait, and its summary would take a request.
    const run = info.memo?.fields?.[MEMO_KEY] ? await summaryOf(server, info) : undefined;
    if (run?.state === 'waiting' && (await matches(run, info))) byExecution.set(info.execution!.runId!, { run, info });
    const thread = run?.state === 'queued' ? await threadOf(server, info) : undefined;
    if (thread !== undefined) queuedOn.set(thread, (queuedOn.get(thread) ?? new Set<string>()).add(run!.id));
  }

  for await (const info of executions(server, 'open', { ...which, state: 'waiting', orState: 'queued' }, pace))
    await read(info).catch(ignoreNotFound).catch(skipForeign(info, taskQueue));
  return inParallel([...byExecution.values()], async ({ run, info }): Promise<WaitingRun> => {
    // One run whose history cannot be read must not hide the others. Its memo has its first approvals.
    const approvals = await ownApprovals(server, info, 'listed', run)
      .catch(ignoreGone)
      .catch(skipForeign(info, taskQueue));
    const pending = unexpired(approvals ?? run.approvals?.map(withAllDecisions) ?? []);
    const queued = queuedOn.size > 0 ? queuedOn.get(await threadOf(server, info)) : undefined;
    // A sub-agent's id begins with that of its caller, whose memo may still say that it is queued.
    const behind = [...(queued ?? [])].filter((id) => !run.id.startsWith(`${id}/`));
    return { run: { ...run, approvals: withQueuedBehind(pending, behind.length) }, info };
  });
}

export async function approvalsOfAll(server: Server, taskQueue: string, which: ApprovalsOptions): Promise<Approval[]> {
  const all = unexpired((await waitingRuns(server, taskQueue, which)).flatMap(({ run }) => run.approvals ?? []));
  // The calls of one reply are asked about in the same millisecond. Only pages need an order that their ids decide.
  return which.limit || which.after ? pageOf(all, oldestFirst, which) : all;
}

async function ownApprovals(
  server: Server,
  info: Description['info'],
  args: 'whole' | 'listed',
  memo?: RunMemo,
): Promise<Approval[]> {
  const { approvals = [], waiting = 0 } = memo ?? {};
  const memoIsIncomplete =
    waiting > approvals.length || (args === 'whole' && approvals.some(({ truncated }) => truncated));
  return memoIsIncomplete ? fromHistory(server, info, memo) : approvals.map(withAllDecisions);
}

async function fromHistory(server: Server, info: Description['info'], memo?: RunMemo): Promise<Approval[]> {
  const execution = { id: info.execution!.workflowId!, executionId: info.execution!.runId! };
  const recent = await pendingAfter(
    execution.id,
    readFromStepOf(server, execution, Number(info.historyLength ?? 0), {}),
  );
  // While the model reads a message, approvals of an earlier step are open.
  const missesSome = recent.length < (memo?.waiting ?? 0);
  return missesSome ? pendingAfter(execution.id, readHistory(server, execution, {})) : recent;
}

async function pendingAfter(runId: string, entries: AsyncIterable<Entry>): Promise<Approval[]> {
  const reader = new EventReader(runId);
  const pending = new Map<string | undefined, Approval>();
  for await (const entry of entries) {
    for (const event of reader.read(entry)) {
      if (event.type === 'approval' || event.type === 'approved') pending.set(event.approval.id, event.approval);
      if (event.type === 'decision') pending.delete(event.approvalId);
      if (event.type === 'end') pending.clear();
      if (event.type === 'decision_ignored' && event.because === 'invalid_edit') {
        Object.assign(pending.get(event.approvalId) ?? {}, { problem: event.message });
      }
    }
  }
  return [...pending.values()].map(withAllDecisions);
}
