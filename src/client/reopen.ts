/** Starts the next execution of a run that has ended: a retry or an undo. Of several at once, one begins. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcCancelledError, isGrpcDeadlineError, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { decodePriority } from '@temporalio/common';
import { MEMO_KEY, memoOfTags, type RunInput, type RunMemo, WORKFLOWS } from '../protocol';
import { codeSpan } from '../text';
import { chainOf } from './history/executions';
import { readStart } from './history/read';
import { describeRun, FIRST_START_KEY } from './listing';
import { withRequestId, tsToDate } from './transport/sdk-internals';
import type { Description, Server } from './transport/server';

interface Reopening {
  input: RunInput;
  carried: unknown;
  state: RunMemo['state'];
  memo?: Record<string, unknown>;
  /** Called only while `ended` is still the run's latest execution. It throws to refuse. */
  check?: () => void;
}

/** From the last look at the run to the start of its next execution. */
const START_MS = 2_000;
const START_TRIES = 5;

const ageOf = ({ info }: Description): number => Date.now() - tsToDate(info.startTime!).getTime();

/** Whether a duplicate of the request that began this execution may still be on its way. */
export const isFresh = (execution: Description): boolean => ageOf(execution) < START_MS;

/** Returns the execution that follows `ended`, whoever has started it. Undefined if the run was reset meanwhile. */
export async function reopen(server: Server, ended: Description, { input, carried, state, memo, check }: Reopening) {
  const { id } = ended;
  const { agent, task, taskQueue, startedAt } = await describeRun(server, id);
  const options = {
    workflowId: id,
    taskQueue,
    args: [input, carried],
    priority: decodePriority(ended.info.priority),
    workflowIdReusePolicy: 'ALLOW_DUPLICATE' as const,
    memo: {
      [MEMO_KEY]: { agent, task, state } satisfies RunMemo,
      [FIRST_START_KEY]: startedAt.toISOString(),
      ...memo,
      ...memoOfTags(input),
    },
    staticSummary: codeSpan(`${agent}: ${task}`),
  };
  // Temporal knows a repeated request only by the latest execution. So wait until duplicates of the previous request
  // have timed out.
  if (isFresh(ended) && (await readStart(server, ended)).retryOf !== undefined)
    await sleep(Math.min(START_MS, Math.max(0, START_MS - ageOf(ended))));
  await startOnce(server, ended, async () => {
    check?.();
    await server.temporal.workflow.start(WORKFLOWS.run, withRequestId(options, `retry-${ended.executionId}`));
  });

  const executionId = (await chainOf(server, await server.describe({ id }), {})).retries.get(ended.executionId);
  if (executionId === undefined) return undefined;
  const { isUndo, undoRequestId } = await readStart(server, { id, executionId });
  return { executionId, isUndo, undoRequestId };
}

const unconfirmed = (id: string): string =>
  `Temporal was too slow to confirm the retry or undo of run ${JSON.stringify(id)}, so it may have begun. Look at the run, and ask again if it has not.`;

/** Calls `start` only while `ended` is the run's latest execution. If it is not, the run has gone on already. */
async function startOnce(server: Server, ended: Description, start: () => Promise<void>): Promise<void> {
  for (let tries = 1; ; tries++) {
    const deadline = Date.now() + START_MS;
    if ((await server.describe({ id: ended.id })).executionId !== ended.executionId) return;
    try {
      return await server.temporal.withDeadline(deadline, start);
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return;
      // A busy server can answer a deadline by cancelling the call.
      if (!isGrpcDeadlineError(error) && !isGrpcCancelledError(error)) throw error;
      if (tries === START_TRIES) throw new Error(unconfirmed(ended.id), { cause: error });
    }
  }
}
