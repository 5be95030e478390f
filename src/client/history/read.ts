/** Turns Temporal's history events into entries. */
import type { Payload, ProtoFailure } from '@temporalio/common';
import { labels, runInput } from '../../agent/run-options';
import {
  type ActivityName,
  areFileRefs,
  type LateUndo,
  type Retry,
  type RunEnding,
  type RunFailure,
  type RunInput,
  SIGNALS,
  WORKFLOWS,
} from '../../protocol';
import { isObject } from '../../text';
import type { StoredCheckpoint } from './released';
import type { ActivityFailure, Entry, EntryBody } from './entries';
import { historyEvents, type ReadOptions } from './pages';
import { type HistoryEvent, localActivityOf, tsToDate } from '../transport/sdk-internals';
import type { CallOptions, Execution, Server } from '../transport/server';

type Activity = Parameters<Server['decode']>[2];
type Carried = { checkpoint?: StoredCheckpoint; inheritance?: unknown; retry?: Retry; undo?: LateUndo };

const READ_SIGNALS: string[] = [SIGNALS.decide, SIGNALS.send, SIGNALS.emit, SIGNALS.handBack, SIGNALS.cancelledBy];
const TIMEOUTS: Record<number, string> = {
  2: 'No worker took the call in time.',
  3: 'The run had no more time for the call.',
};

/** With `wait`, this goes on until the execution has closed. */
export const readHistory = (server: Server, execution: Execution, options: ReadOptions): AsyncGenerator<Entry> =>
  entriesOf(server, execution, historyEvents(server, execution, options), options);

/** `events` are the execution's, oldest first. */
export async function* entriesOf(
  server: Server,
  execution: Execution,
  events: AsyncIterable<HistoryEvent> | HistoryEvent[],
  options: CallOptions = {},
): AsyncGenerator<Entry> {
  const decoder = new Decoder(server, execution.id, execution.executionId);
  for await (const event of events) {
    const body = await server.decoding(() => decoder.decode(event), options);
    if (body) yield { ...body, eventId: Number(event.eventId), at: tsToDate(event.eventTime!).toISOString() };
  }
}

export async function readStart(server: Server, execution: Execution, options: CallOptions = {}) {
  for await (const entry of readHistory(server, execution, { ...options, part: 'first' })) {
    if (entry.type === 'started') return entry;
  }
  throw new Error(`The history of run ${JSON.stringify(execution.id)} has no start.`);
}

export async function readFailure(
  server: Server,
  failure: ProtoFailure,
  id: string,
  activity?: Activity,
): Promise<ActivityFailure> {
  const cause = (failure.activityFailureInfo && failure.cause) || failure;
  const timeout = cause.timeoutFailureInfo;
  if (timeout) {
    const message = TIMEOUTS[timeout.timeoutType!] ?? 'The worker was lost or stopped responding.';
    return { kind: 'lost', message, begun: Boolean(timeout.lastHeartbeatDetails?.payloads?.length) };
  }
  const encoded = await server.decode<{ message?: string }>(cause.encodedAttributes, id, activity);
  const kind = cause.canceledFailureInfo ? 'cancelled' : cause.applicationFailureInfo?.type || 'transient';
  return { kind, message: encoded?.message ?? cause.message ?? '' };
}

class Decoder {
  /** By the id of the event that scheduled them. */
  private readonly activities = new Map<number, Activity>();

  constructor(
    private readonly server: Server,
    private readonly id: string,
    private readonly executionId?: string,
  ) {}

  async decode(event: HistoryEvent): Promise<EntryBody | undefined> {
    return (
      (await this.ofActivity(event)) ??
      (await this.ofLocalActivity(event)) ??
      (await this.ofRun(event)) ??
      this.ofEnd(event)
    );
  }

  private value<Value>(of: { payloads?: Payload[] | null } | null | undefined, activity?: Activity, index = 0) {
    return this.server.decode<Value>(of?.payloads?.[index], this.id, activity);
  }

  private async ofActivity(event: HistoryEvent): Promise<EntryBody | undefined> {
    const scheduled = event.activityTaskScheduledEventAttributes;
    if (scheduled) {
      const activity = { activityId: scheduled.activityId!, isLocal: false };
      this.activities.set(Number(event.eventId), activity);
      const name = scheduled.activityType!.name as ActivityName;
      const input = await this.value(scheduled.input, activity);
      return { type: 'scheduled', name, activityId: activity.activityId, input };
    }
    const started = event.activityTaskStartedEventAttributes;
    const completed = event.activityTaskCompletedEventAttributes;
    const failed = event.activityTaskFailedEventAttributes ?? event.activityTaskTimedOutEventAttributes;
    const about = started ?? completed ?? failed ?? event.activityTaskCancelRequestedEventAttributes;
    if (!about) return undefined;

    const of = Number(about.scheduledEventId);
    const activity = this.activities.get(of);
    // It was scheduled before the part that is read.
    if (!activity) return undefined;
    const cause = started?.lastFailure ?? failed?.failure;
    const failure = cause ? await readFailure(this.server, cause, this.id, activity) : undefined;
    if (started) {
      const lastFailure = failure && { kind: failure.kind, message: failure.message };
      return { type: 'attempted', of, attempt: started.attempt!, lastFailure };
    }
    if (completed) return { type: 'finished', of, result: await this.value(completed.result, activity) };
    return failure ? { type: 'finished', of, failure } : { type: 'cancelling', of };
  }

  private async ofLocalActivity(event: HistoryEvent): Promise<EntryBody | undefined> {
    const local = localActivityOf(event);
    if (!local) return undefined;
    const activity = { activityId: local.activityId, isLocal: true };
    const outcome = local.failure
      ? { failure: await readFailure(this.server, local.failure, this.id, activity) }
      : { result: await this.value(local.result, activity) };
    return { type: 'local', name: local.name as ActivityName, attempt: local.attempt, ...outcome };
  }

  private async ofRun(event: HistoryEvent): Promise<EntryBody | undefined> {
    const started = event.workflowExecutionStartedEventAttributes;
    if (started) {
      // A run that was started without a client can have any input. The worker refuses it.
      const given = await this.value(started.input);
      const fields = isObject(given) ? given : {};
      const text = (name: string) => (typeof fields[name] === 'string' ? fields[name] : undefined);
      const input: RunInput = {
        agent: text('agent') ?? '',
        input: text('input') ?? '',
        thread: text('thread'),
        files: areFileRefs(fields.files) ? fields.files : undefined,
        labels: labels.safeParse(fields.labels).data,
        varyingLabels: runInput.shape.varyingLabels.safeParse(fields.varyingLabels).data,
      };
      const { checkpoint, inheritance, retry, undo } = (await this.value<Carried>(started.input, undefined, 1)) ?? {};
      const previous = (checkpoint && started.continuedExecutionRunId) || (retry ?? undo)?.of;
      const { limits, onLimit, allowTools, autoApprove } = fields;
      return {
        type: 'started',
        executionId: started.originalExecutionRunId!,
        input,
        context: isObject(fields.context) ? fields.context : undefined,
        options: { limits, onLimit, allowTools, autoApprove },
        checkpoint,
        previous,
        retryOf: (retry ?? undo)?.of,
        isSubAgent: inheritance !== undefined || (checkpoint?.state.depth ?? 0) > 0,
        isUndo: undo !== undefined,
        undoRequestId: undo?.choice?.requestId,
        wasReset: started.originalExecutionRunId !== this.executionId,
      };
    }
    const signal = event.workflowExecutionSignaledEventAttributes;
    if (signal?.signalName && READ_SIGNALS.includes(signal.signalName)) {
      // Anyone can send a signal, and one that cannot be read must not hide the rest of the history.
      const argument = (index: number) => this.value(signal.input, undefined, index).catch(() => undefined);
      const [value, sender] = [await argument(0), await argument(1)];
      const by = isObject(sender) && typeof sender.by === 'string' ? sender.by : undefined;
      return { type: 'signal', name: signal.signalName, value, by };
    }
    if (event.signalExternalWorkflowExecutionInitiatedEventAttributes?.signalName === SIGNALS.leave)
      return { type: 'ending' };
    const { workflowExecution: child, workflowType } = event.childWorkflowExecutionStartedEventAttributes ?? {};
    if (child && workflowType?.name === WORKFLOWS.run)
      return { type: 'child', id: child.workflowId!, executionId: child.runId! };
    const { newRunId, baseRunId } = event.workflowTaskFailedEventAttributes ?? {};
    return newRunId ? { type: 'reset', executionId: newRunId, of: baseRunId! } : undefined;
  }

  private async ofEnd(event: HistoryEvent): Promise<EntryBody | undefined> {
    const next = event.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    if (next) return { type: 'continued', executionId: next };
    const completed = event.workflowExecutionCompletedEventAttributes;
    if (completed) return { type: 'closed', ending: await this.value<RunEnding>(completed.result), message: '' };
    const failure = event.workflowExecutionFailedEventAttributes?.failure;
    if (failure) {
      const ending = await this.value<RunFailure>(failure.applicationFailureInfo?.details);
      const { message } = await readFailure(this.server, failure, this.id);
      return { type: 'closed', ending: ending?.code && ending, message: `The run's workflow failed: ${message}` };
    }
    const terminated = event.workflowExecutionTerminatedEventAttributes;
    if (terminated) {
      const reason = terminated.reason ? `: ${terminated.reason}` : '.';
      return { type: 'closed', terminated: true, message: `The run was terminated${reason}` };
    }
    if (event.workflowExecutionTimedOutEventAttributes)
      return { type: 'closed', message: "The run's workflow timed out." };
    return event.workflowExecutionCanceledEventAttributes
      ? { type: 'closed', message: 'The run was cancelled.' }
      : undefined;
  }
}
