/**
 * Gets the result of a write to its run, however long Temporal is away. The SDK stops trying after some 6 s, and does
 * not say whether it succeeded, so the worker completes these activities itself. A result keeps its activity's slot
 * until it is delivered, which bounds how many a worker holds.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { CompleteAsyncError, type Context } from '@temporalio/activity';
import { ActivityCompletionError, ActivityNotFoundError, WorkflowNotFoundError } from '@temporalio/client';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { errorText } from '../activities/error-text';
import { lateResultOf } from '../activities/tool/late-result';
import { outcomeWorkflowId, SIGNALS, type ToolCall, type ToolOutcome } from '../protocol';

const PAUSE_MS = 250;
/** A request to a server that hangs is made anew after this long. Each further one gets a little longer. */
const FIRST_REQUEST_MS = 3_000;
const MAX_REQUEST_MS = 10_000;
const PATIENCE_MS = { running: 86_400_000, draining: 25_000 };

/** Put this first among a worker's interceptors, so that the others see a write end as any activity does. */
export function deliveringResults(drainingSince: () => number | undefined): ActivityInterceptorsFactory {
  return (context) => {
    if (context.info.activityType !== 'holdfast.tool' || context.info.isLocal) return {};
    return {
      inbound: {
        async execute(input, next) {
          const call = input.args[0] as ToolCall;
          const outcome = (await next(input)) as ToolOutcome;
          if (call.effect !== 'write' || outcome.type === 'busy') return outcome;
          if (await deliver(context, call, outcome, drainingSince)) throw new CompleteAsyncError();
          return outcome;
        },
      },
    };
  };
}

/** False if the worker has given up, and leaves a last try to the SDK. */
async function deliver(
  context: Context,
  call: ToolCall,
  outcome: ToolOutcome,
  drainingSince: () => number | undefined,
): Promise<boolean> {
  const { client, info, log } = context;
  const { workflowId, runId } = info.workflowExecution!;
  const fields = { runId: workflowId, tool: call.tool, callId: call.callId };
  const endedAt = Date.now();
  const giveUpAt = () =>
    Math.min(endedAt + PATIENCE_MS.running, Math.max(endedAt, drainingSince() ?? Infinity) + PATIENCE_MS.draining);
  let failures = 0;

  /** Resolves with whether the receiver exists. */
  async function send(request: () => Promise<void>, mayPass?: (error: unknown) => boolean): Promise<boolean> {
    for (; ; await sleep(PAUSE_MS)) {
      try {
        const requestMs = Math.min(FIRST_REQUEST_MS + failures * PAUSE_MS, MAX_REQUEST_MS);
        // The activity's own signal has aborted if Temporal gave the attempt up.
        await client.withAbortSignal(new AbortController().signal, () =>
          client.withDeadline(Date.now() + requestMs, request),
        );
        return true;
      } catch (error) {
        if (error instanceof ActivityNotFoundError || error instanceof WorkflowNotFoundError) return false;
        if (mayPass?.(error) === false || Date.now() > giveUpAt()) throw error;
        if (failures++ === 0) log.warn('result waits for Temporal', { ...fields, cause: errorText(error) });
      }
    }
  }

  try {
    // By its id and not by its token, which would not tell the blob store whose result it is.
    const complete = () => client.activity.complete({ workflowId, runId, activityId: info.activityId }, outcome);
    if (await send(complete, (error) => error instanceof ActivityCompletionError)) return true;

    const late = lateResultOf(call, outcome);
    if (!late) return true;
    // The run comes first. If it has not filed the outcome yet, it takes the result or passes it on.
    const run = client.workflow.getHandle(workflowId, runId);
    if (!(await send(() => run.signal(SIGNALS.lateResult, late)))) {
      let status;
      await send(async () => void (status = (await run.describe()).status.name));
      // Others file a terminated run's outcome, at no fixed time. It is always left to a person.
      if (status === 'TERMINATED') return true;
    }
    const { id, settlement } = late;
    const filed = client.workflow.getHandle(outcomeWorkflowId(id));
    if (settlement) await send(() => filed.signal(SIGNALS.lateResult, { id, settlement }));
    return true;
  } catch (error) {
    log.error('result not delivered', { ...fields, status: outcome.type, cause: errorText(error) });
    return false;
  }
}
