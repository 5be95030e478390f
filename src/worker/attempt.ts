import { Context } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { type Attempt, soFarOf } from '../activities/attempt';
import { blobsOf } from '../blobs';
import { tsToMs } from '../client/transport/sdk-internals';
import {
  type AttemptsSoFar,
  type Message,
  QUERIES,
  type StreamProgress,
  threadWorkflowId,
  type TranscriptPage,
} from '../protocol';
import { Heartbeats, type Pace } from './heartbeats';
import { registeredAttributes } from './search-attributes';

/** A write that reaches its worker later than this may have lost some of its time on the way. */
const PROMPT_START_MS = 1_000;
/** Heartbeat details that mark a write as begun. If a lost write has none, the workflow knows that it never began. */
const ALIVE = 'alive';

const noProgress = (failures: number): StreamProgress => ({ step: 0, attempt: 0, offset: 0, text: '', failures });

/** The last heartbeat of an idempotent call's failed attempt. */
interface Handover {
  toAttempt: number;
  soFar: AttemptsSoFar;
}

/** If the previous attempt left no handover in its heartbeat, it lost its worker. */
function earlierAttempts({ attempt, heartbeatDetails }: Context['info']): AttemptsSoFar {
  const handover = heartbeatDetails as Handover | undefined;
  return attempt === 1 ? 'refused' : handover?.toAttempt === attempt ? handover.soFar : 'unseen';
}

/** Runs an activity as one attempt on a Temporal worker, with heartbeats. */
export async function asAttempt<Value>(pace: Pace, work: (attempt: Attempt) => Promise<Value>): Promise<Value> {
  const context = Context.current();
  const { info, cancellationSignal } = context;
  const { workflowId, runId } = info.workflowExecution!;
  const cancel = new AbortController();
  cancellationSignal.addEventListener('abort', () => {
    if (context.cancellationDetails?.cancelRequested) cancel.abort(cancellationSignal.reason);
  });

  const isModelCall = info.activityType === 'holdfast.model';
  // Temporal hands each attempt the last heartbeat of the one before it, which is how the count travels.
  const failures = (info.heartbeatDetails as StreamProgress | undefined)?.failures ?? 0;
  const heartbeats = info.isLocal
    ? undefined
    : new Heartbeats(context.heartbeat, pace, isModelCall ? noProgress(failures) : ALIVE);
  try {
    return await work({
      runId: workflowId,
      execution: runId,
      number: info.attempt,
      failures,
      earlier: earlierAttempts(info),
      scheduledAt: info.scheduledTimestampMs,
      taskQueue: info.taskQueue,
      unwanted: cancellationSignal,
      cancelled: cancel.signal,
      log: context.log,
      meter: context.metricMeter,
      blobs: blobsOf(context.client),
      progress: (progress) => heartbeats?.show({ ...progress, failures }),
      claim: () => claim(context).catch(() => 0),
      readTranscript: (page) => readPage(context, page),
      searchAttributes: () => registeredAttributes(context.client),
    });
  } catch (error) {
    if (isModelCall && !info.isLocal && !cancellationSignal.aborted) context.heartbeat(noProgress(failures + 1));
    const soFar = soFarOf(error);
    if (soFar) context.heartbeat({ toAttempt: info.attempt + 1, soFar } satisfies Handover);
    throw error;
  } finally {
    heartbeats?.stop();
  }
}

/** A thread that is gone has no messages. */
async function readPage({ client, info }: Context, page: TranscriptPage): Promise<Message[]> {
  const { workflowId, runId } = info.workflowExecution!;
  const { workflow } = client;
  const holder =
    'thread' in page ? workflow.getHandle(threadWorkflowId(page.thread)) : workflow.getHandle(workflowId, runId);
  return holder.query<Message[], [TranscriptPage]>(QUERIES.transcript, page).catch((error: unknown) => {
    if (error instanceof WorkflowNotFoundError) return [];
    throw error;
  });
}

/**
 * Has Temporal record that a write begins, and returns the milliseconds that the write has left. Temporal refuses this
 * heartbeat if it has given the attempt up, and otherwise stores it before it answers.
 */
async function claim({ client, info }: Context): Promise<number> {
  const asked = performance.now();
  await client.activity.heartbeat(info.taskToken, ALIVE);
  let usedMs = Math.abs(Date.now() - info.currentAttemptScheduledTimestampMs);
  if (usedMs > PROMPT_START_MS) {
    // Time in a frozen worker counts against the timeout, and time in a queue does not. Only the server knows which.
    const { raw } = await client.workflow
      .getHandle(info.workflowExecution!.workflowId, info.workflowExecution!.runId)
      .describe();
    const pending = raw.pendingActivities?.find(({ activityId }) => activityId === info.activityId);
    if (!pending) return 0;
    usedMs = tsToMs(pending.lastHeartbeatTime) - tsToMs(pending.lastStartedTime);
  }
  const silentMs = performance.now() - asked;
  // After a long silence Temporal may have given up since it answered.
  if (silentMs > info.heartbeatTimeoutMs! / 2) return 0;
  return info.startToCloseTimeoutMs - usedMs - silentMs - PROMPT_START_MS;
}
