/** A terminated run cannot file the side effect that it had in flight. If it has no key, thread or caller, a client does. */
import { isGrpcServiceError } from '@temporalio/client';
import { tsToDate } from '@temporalio/common';
import pLimit from 'p-limit';
import {
  type HandBack,
  outcomeIdOf,
  type OutcomeReport,
  QUERIES,
  THREAD_KEY,
  type ToolCall,
  undoOutcomeIdOf,
  WORKFLOWS,
} from '../../protocol';
import { candidates } from '../filter/query';
import { readStart } from '../history/read';
import { isSubAgent, skipForeign } from '../listing';
import type { HistoryEvent } from '../transport/sdk-internals';
import { type Description, type Execution, ignoreNotFound, type Server } from '../transport/server';
import type { ListedOutcome } from './list';
import { describeOutcome, reportOutcome } from './report';

/** What the end of a terminated execution's history shows. */
export interface Unfiled {
  execution: Execution;
  outcome: ListedOutcome;
  /** For a run that cannot be queried. It has no `reconcile` and no quota. A sub-agent's would lack its callers. */
  fromHistory?: OutcomeReport;
}

const TERMINATED = `WorkflowType = '${WORKFLOWS.run}' AND ExecutionStatus IN ('Terminated', 'TimedOut')`;
const CAUSE = 'Its run was terminated or reset while the call was under way.';
const CALLS = ['holdfast.tool', 'holdfast.reconcile'];
const FAILED_PRECONDITION = 9;
const PARALLEL_READS = 8;
const PAGE_SIZE = 30;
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
    const signal = AbortSignal.timeout(WORKER_MS);
    const filed = await inParallel(unfiled, (each) => this.file(each, signal).catch(() => each.outcome));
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
  async file({ execution, fromHistory }: Unfiled, signal: AbortSignal): Promise<ListedOutcome | undefined> {
    const { server } = this;
    const handle = server.temporal.workflow.getHandle(execution.id, execution.executionId);
    const { unreported } = await server
      .call(() => handle.query<HandBack>(QUERIES.handBack), { signal })
      .catch((error: unknown) => {
        if (fromHistory && willNeverAnswer(error)) return { unreported: fromHistory };
        throw error;
      });
    const outcome = unreported && (await fileIfOpen(server, unreported));
    this.finished.add(execution.executionId!);
    return outcome;
  }
}

/** Temporal refuses to query a run that was terminated while its workflow task kept failing. */
function willNeverAnswer(error: unknown): boolean {
  const { cause } = error as Error;
  return isGrpcServiceError(cause) && Number(cause.code) === FAILED_PRECONDITION;
}

function inParallel<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  const limit = pLimit(PARALLEL_READS);
  return Promise.all(items.map((item) => limit(() => work(item))));
}

async function fileIfOpen(server: Server, report: OutcomeReport): Promise<ListedOutcome | undefined> {
  await server.call(() => reportOutcome(server.temporal, report));
  const filed = await describeOutcome(server, report.outcome.id);
  return filed?.closeTime ? undefined : { ...report.outcome, taskQueue: report.taskQueue };
}

/** Side effects run one at a time, so only the last call can be in flight. */
async function unansweredCall(server: Server, info: Description['info']): Promise<Unfiled | undefined> {
  const execution = { id: info.execution!.workflowId!, executionId: info.execution!.runId! };
  const completions = [];
  for await (const event of newestFirst(server, execution)) {
    const { activityTaskCompletedEventAttributes: completed, activityTaskScheduledEventAttributes: scheduled } = event;
    if (completed) completions.push(completed);
    const name = scheduled?.activityType?.name ?? '';
    if (name === 'holdfast.model') return undefined;
    if (!CALLS.includes(name)) continue;

    const activity = { activityId: scheduled!.activityId!, isLocal: false };
    const { result } = completions.find((each) => Number(each.scheduledEventId) === Number(event.eventId)) ?? {};
    const verdict = await server.decode<{ type: string }>(result?.payloads?.[0], execution.id, activity);
    const call = (await server.decode<ToolCall>(scheduled!.input!.payloads![0], execution.id, activity))!;
    if (call.effect === 'read' || (verdict && verdict.type !== 'unknown')) return undefined;

    const { agent, callId, tool, args, undo, execution: meantFor = execution.executionId } = call;
    const runId = execution.id;
    const id = undo ? undoOutcomeIdOf(meantFor, { runId, callId }) : outcomeIdOf(meantFor, callId);
    const since = tsToDate(event.eventTime!).toISOString();
    const { agent: topmost, labels, thread: own } = (await readStart(server, execution)).input;
    const thread = own ?? (await server.decode<string>(info.memo?.fields?.[THREAD_KEY], runId));
    const outcome = { id, runId, callId, tool, args, cause: CAUSE, agent, thread, labels, since };
    const report: OutcomeReport = {
      outcome: undo ? { ...outcome, undo: true } : outcome,
      taskQueue: info.taskQueue!,
      agents: [...new Set([topmost, agent])],
      context: call.context,
    };
    const fromHistory = isSubAgent(info) ? undefined : report;
    return { execution, outcome: { ...report.outcome, taskQueue: report.taskQueue }, fromHistory };
  }
  return undefined;
}

async function* newestFirst(server: Server, execution: Execution): AsyncGenerator<HistoryEvent> {
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await server.callOn(execution, (service, target) =>
      service.getWorkflowExecutionHistoryReverse({ ...target, maximumPageSize: PAGE_SIZE, nextPageToken }),
    );
    yield* page.history?.events ?? [];
    nextPageToken = page.nextPageToken;
  } while (nextPageToken?.length);
}
