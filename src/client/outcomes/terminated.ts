/** A terminated run cannot file the side effect that it had in flight. If it has no key, thread or caller, a client does. */
import { isGrpcServiceError } from '@temporalio/client';
import { type HandBack, type OutcomeReport, QUERIES, THREAD_KEY, WORKFLOWS } from '../../protocol';
import { candidates } from '../filter/query';
import { type Action, ActionReader, outcomeIdOfCall } from '../history/action-reader';
import { historyEvents } from '../history/pages';
import { entriesOf, readStart } from '../history/read';
import { skipForeign } from '../listing';
import { inParallel } from '../parallel';
import { query, type QueryOptions } from '../transport/query';
import type { HistoryEvent } from '../transport/sdk-internals';
import { type Description, type Execution, ignoreNotFound, type Server } from '../transport/server';
import type { ListedOutcome } from './list';
import { describeOutcome, reportOutcome } from './report';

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

const TERMINATED = `WorkflowType = '${WORKFLOWS.run}' AND ExecutionStatus IN ('Terminated', 'TimedOut')`;
const CAUSE = 'Its run was terminated or reset while the call was under way.';
const FAILED_PRECONDITION = 9;
/** A list waits this long for workers, and then goes by history alone. */
const WORKER_MS = 3_000;

export class TerminatedRuns {
  /** Executions that have nothing left to file. They never change, so they are not read again. */
  private finished = new Set<string>();

  constructor(
    private readonly server: Server,
    private readonly taskQueue: string,
  ) {}

  /** Gives those that it has just filed, and those that it could not file. */
  async fileAll(): Promise<ListedOutcome[]> {
    const unfiled = await this.unfiled();
    const options = { deadline: AbortSignal.timeout(WORKER_MS), noWorker: () => new Error('No worker answered.') };
    const filed = await inParallel(unfiled, (each) => this.file(each, options).catch(() => each.outcome));
    return filed.filter((outcome) => outcome !== undefined);
  }

  /** Needs no worker. */
  async unfiled(): Promise<Unfiled[]> {
    const [known, listed] = [this.finished, new Set<string>()];
    const unread: Description['info'][] = [];
    for await (const info of candidates(this.server, TERMINATED)) {
      listed.add(info.execution!.runId!);
      if (!known.has(info.execution!.runId!)) unread.push(info);
    }
    this.finished = new Set([...known].filter((executionId) => listed.has(executionId)));
    const found = await inParallel(unread, async (info) => {
      const last = await unansweredCall(this.server, info)
        .catch(ignoreNotFound)
        .catch(skipForeign(info, this.taskQueue));
      if (last && !(await describeOutcome(this.server, last.outcome.id))) return [last];
      this.finished.add(info.execution!.runId!);
      return [];
    });
    return found.flat();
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
    this.finished.add(execution.executionId!);
    return outcome;
  }
}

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
  const { input, isSubAgent } = await readStart(server, execution);
  const thread = input.thread ?? (await server.decode<string>(info.memo?.fields?.[THREAD_KEY], execution.id));
  const outcome = { id, runId, callId, tool, args, cause: CAUSE, agent, thread, labels: input.labels, since };
  const report: OutcomeReport = {
    outcome: undo ? { ...outcome, undo: true } : outcome,
    taskQueue: info.taskQueue!,
    agents: [...new Set([input.agent, agent])],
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
