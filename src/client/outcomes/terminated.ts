/** A terminated run cannot file the side effect that it had in flight. If it has no key, thread or caller, a client does. */
import { isGrpcServiceError } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { type HandBack, type Labels, LABELS_KEY, type OutcomeReport, QUERIES, THREAD_KEY } from '../../protocol';
import type { Pace } from '../filter/requests';
import { type Action, ActionReader, outcomeIdOfCall } from '../history/action-reader';
import { historyEvents } from '../history/pages';
import { entriesOf, readStart } from '../history/read';
import { memoOf, skipForeign } from '../listing';
import { inParallel } from '../parallel';
import { query, type QueryOptions } from '../transport/query';
import type { HistoryEvent } from '../transport/sdk-internals';
import {
  type Description,
  type Execution,
  ignoreGone,
  ignoreNotFound,
  isLostBlob,
  type Server,
} from '../transport/server';
import type { ListedOutcome } from './list';
import { describeOutcome, reportOutcome } from './report';
import { UncheckedRuns } from './unchecked';

/** What the end of a terminated execution's history shows. */
export interface Unfiled {
  execution: Execution;
  outcome: ListedOutcome;
  /**
   * The report to file if the run cannot be queried. It names no `reconcile` and no quota. A sub-agent has none, since its
   * history does not name all the callers that may refuse a settlement.
   */
  fromHistory?: OutcomeReport;
}

const CAUSE = 'Its run was terminated or reset while the call was under way.';
const FAILED_PRECONDITION = 9;
/** A list waits this long for workers, and then goes by history alone. */
const WORKER_MS = 3_000;
const REMEMBERED_RUNS = 50_000;

export class TerminatedRuns {
  /** Executions that have nothing left to file, or that this client cannot read. It does not read them again. */
  private readonly known = new LRUCache<string, 'finished' | 'unreadable'>({
    maxSize: REMEMBERED_RUNS,
    sizeCalculation: () => 1,
  });
  private readonly unchecked: UncheckedRuns;

  constructor(
    private readonly server: Server,
    private readonly taskQueue: string,
  ) {
    this.unchecked = new UncheckedRuns(server);
  }

  /** Gives those that it has just filed, and those that it could not file. */
  async fileAll(pace?: Pace): Promise<ListedOutcome[]> {
    const unfiled = await this.unfiled(pace);
    const options = { deadline: AbortSignal.timeout(WORKER_MS), noWorker: () => new Error('No worker answered.') };
    const filed = await inParallel(unfiled, (each) => this.file(each, options).catch(() => each.outcome));
    return filed.filter((outcome) => outcome !== undefined);
  }

  /** Needs no worker. */
  async unfiled(pace?: Pace): Promise<Unfiled[]> {
    let found: (Unfiled | undefined)[] = [];
    await this.unchecked.visit(async (listed) => {
      const unread = listed.filter(({ execution }) => !this.known.has(execution!.runId!));
      found = await inParallel(unread, (info) => this.read(info));
      return listed.filter(({ execution }) => this.known.get(execution!.runId!) !== 'finished');
    }, pace);
    return found.filter((each) => each !== undefined);
  }

  private async read(info: Description['info']): Promise<Unfiled | undefined> {
    const executionId = info.execution!.runId!;
    try {
      const last = await unansweredCall(this.server, info).catch(ignoreNotFound);
      if (last && !(await describeOutcome(this.server, last.outcome.id))) return last;
      this.known.set(executionId, 'finished');
    } catch (error) {
      if (!isLostBlob(error)) skipForeign(info, this.taskQueue)(error);
      else if (info.taskQueue === this.taskQueue) process.emitWarning(cannotTell(info.execution!.workflowId!, error));
      this.known.set(executionId, 'unreadable');
    }
    return undefined;
  }

  /** Only the run knows all that a settlement takes, so a worker has to replay it. Undefined if it has nothing open. */
  async file({ execution, fromHistory }: Unfiled, options: QueryOptions): Promise<ListedOutcome | undefined> {
    const { server } = this;
    const { unreported } = await query<HandBack>(server, execution, QUERIES.handBack, options).catch(
      (error: unknown) => {
        if (fromHistory && willNeverAnswer(error)) return { unreported: fromHistory };
        throw error;
      },
    );
    const outcome = unreported && (await fileIfOpen(server, unreported));
    this.known.set(execution.executionId!, 'finished');
    return outcome;
  }
}

const cannotTell = (id: string, { message }: Error): string =>
  `Run ${JSON.stringify(id)} was terminated, and whether it had a side effect in flight cannot be read. ${message}`;

/** Temporal refuses to query a run that was terminated while its workflow task kept failing. */
const willNeverAnswer = (error: unknown): boolean =>
  isGrpcServiceError(error) && Number(error.code) === FAILED_PRECONDITION;

async function fileIfOpen(server: Server, report: OutcomeReport): Promise<ListedOutcome | undefined> {
  await server.call(() => reportOutcome(server.temporal, report));
  const filed = await describeOutcome(server, report.outcome.id);
  return filed?.closeTime ? undefined : { ...report.outcome, taskQueue: report.taskQueue };
}

async function unansweredCall(server: Server, info: Description['info']): Promise<Unfiled | undefined> {
  const execution = { id: info.execution!.workflowId!, executionId: info.execution!.runId! };
  const last = await lastAction(server, execution);
  if (last?.status !== 'unknown') return undefined;

  const { call, since } = last;
  const { agent, callId, tool, args, undo } = call;
  // A run also undoes the calls of its sub-agents.
  const runId = undo?.runId ?? execution.id;
  const id = outcomeIdOfCall({ execution: execution.executionId, ...call }, runId);
  // The task may be in a blob that is lost. The memo then tells whose run it was.
  const start = await readStart(server, execution).catch(ignoreGone);
  const noted = <Value>(key: string) => server.decode<Value>(info.memo?.fields?.[key], execution.id);
  const thread = start?.input.thread ?? (await noted<string>(THREAD_KEY));
  const labels = start?.input.labels ?? (await noted<Labels>(LABELS_KEY));
  const isSubAgent = start?.isSubAgent ?? Boolean(info.parentExecution);
  const outcome = { id, runId, callId, tool, args, cause: CAUSE, agent, thread, labels, since };
  const report: OutcomeReport = {
    outcome: undo ? { ...outcome, undo: true } : outcome,
    taskQueue: info.taskQueue!,
    agents: [...new Set([start?.input.agent ?? (await memoOf(server, info))?.agent ?? agent, agent])],
    context: call.context,
  };
  const fromHistory = isSubAgent ? undefined : report;
  return { execution, outcome: { ...report.outcome, taskQueue: report.taskQueue }, fromHistory };
}

/** Side effects run one at a time, so only the last call can be in flight. This reads history from that call on. */
async function lastAction(server: Server, execution: Execution): Promise<Action | undefined> {
  const tail: HistoryEvent[] = [];
  for await (const event of historyEvents(server, execution, { part: 'backwards' })) {
    tail.unshift(event);
    const activity = event.activityTaskScheduledEventAttributes?.activityType?.name;
    if (activity === 'holdfast.model') break;
    if (activity !== 'holdfast.tool') continue;
    const reader = new ActionReader(execution.id);
    for await (const entry of entriesOf(server, execution, tail)) {
      const [action] = reader.read(entry).actions;
      if (action) return action;
    }
    break;
  }
  return undefined;
}
