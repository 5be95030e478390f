/** Starts a new execution of an ended run, from the checkpoint that the run itself gives. */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  isGrpcCancelledError,
  isGrpcDeadlineError,
  isGrpcServiceError,
  ServiceError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { decodePriority, tsToDate } from '@temporalio/common';
import {
  digestOfMessages,
  type Limits,
  MEMO_KEY,
  memoOfTags,
  QUERIES,
  type RetryAnswer,
  type RunInput,
  type RunMemo,
  type ThreadMemory,
  threadWorkflowId,
  WORKFLOWS,
} from '../protocol';
import { codeSpan } from '../text';
import { RetryError } from './errors';
import { readStart } from './history/read';
import { describeRun, FIRST_START_KEY, isOpen, isSubAgent, wasTerminated } from './listing';
import { RETRY_ID_KEY, wasRetriedBy } from './repeats';
import { joinThread } from './threads/join';
import { withRequestId } from './transport/sdk-internals';
import { type Description, type Execution, ignoreNotFound, type Server } from './transport/server';

type Ready = Extract<RetryAnswer, { type: 'ready' }>;

/** For a worker to replay a run and answer. */
const QUERY_MS = 20_000;
/** From the last look at the run to the start of its retry. */
const START_MS = 2_000;
const START_TRIES = 5;

export async function retry(server: Server, id: string, limits: Limits = {}, once?: string): Promise<void> {
  const { executionId, state, agent, task, taskQueue, startedAt } = await describeRun(server, id);
  const ended = await server.describe({ id, executionId });
  if (once !== undefined && (await wasRetriedBy(server, ended, once))) return;
  if (isSubAgent(ended.info)) throw new RetryError(id, 'sub_agent');
  const isFreshRetry = (await readStart(server, ended)).retryOf !== undefined && ageOf(ended) < START_MS;
  if (isOpen(ended.info)) {
    if (isFreshRetry) return;
    throw new RetryError(id, 'open');
  }
  if (state === 'completed') throw new RetryError(id, 'completed');
  if (wasTerminated(ended.info)) throw new RetryError(id, 'terminated');

  const ready = await checkpointOf(server, ended);
  const { thread } = ready.input;
  const input: RunInput = { ...ready.input, limits: merged(ready.input.limits, limits) };
  const memo: RunMemo = { agent, task, state: thread === undefined ? 'running' : 'queued' };
  const options = {
    workflowId: id,
    taskQueue,
    args: [input, ready.carried],
    priority: decodePriority(ended.info.priority),
    workflowIdReusePolicy: 'ALLOW_DUPLICATE' as const,
    memo: {
      [MEMO_KEY]: memo,
      [FIRST_START_KEY]: startedAt.toISOString(),
      ...(once !== undefined && { [RETRY_ID_KEY]: once }),
      ...memoOfTags(input),
    },
    staticSummary: codeSpan(`${agent}: ${task}`),
  };
  const hasMovedOn = await threadHasMovedOn(server, ended, ready);

  // Temporal knows a repeated request only by the latest execution. So let the twins of the last retry run out first.
  if (isFreshRetry) await sleep(Math.min(START_MS, Math.max(0, START_MS - ageOf(ended))));
  await startOnce(server, ended, async () => {
    // Said only now, because a retry that another call began moves the thread too.
    if (hasMovedOn) throw new RetryError(id, 'thread_moved_on');
    await server.temporal.workflow.start(WORKFLOWS.run, withRequestId(options, `retry-${executionId}`));
  });
  // If this fails, the run joins its thread by itself.
  if (thread !== undefined) await joinThread(server.temporal, thread, id, taskQueue).catch(() => {});
}

const ageOf = ({ info }: Description): number => Date.now() - tsToDate(info.startTime!).getTime();

function merged(old: Limits = {}, given: Limits): Limits {
  const named = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  return { ...old, ...named, perTool: given.perTool ? { ...old.perTool, ...given.perTool } : old.perTool };
}

const unconfirmed = (id: string): string =>
  `Temporal was too slow to confirm the retry of run ${JSON.stringify(id)}, so it may have begun. Look at the run, and retry it if it has not.`;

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

async function checkpointOf(server: Server, ended: Description): Promise<Ready> {
  const answer = await ask<RetryAnswer>(server, ended, ended, QUERIES.retry);
  if (answer.type === 'ready') return answer;
  // A closed workflow whose run never came to an ending has failed outside Holdfast's code.
  throw new RetryError(ended.id, answer.because === 'open' ? 'unreadable' : answer.because);
}

async function threadHasMovedOn(server: Server, ended: Description, { input, threadDigest }: Ready): Promise<boolean> {
  if (input.thread === undefined || threadDigest === undefined) return false;
  const thread = { id: threadWorkflowId(input.thread) };
  const found = await server.describeWorkflow(thread).catch(ignoreNotFound);
  if (!found || !isOpen(found.workflowExecutionInfo!)) return true;
  const { messages } = await ask<ThreadMemory>(server, ended, thread, QUERIES.thread);
  return digestOfMessages(messages) !== threadDigest;
}

async function ask<Answer>(server: Server, run: Description, whom: Execution, query: string): Promise<Answer> {
  const handle = server.temporal.workflow.getHandle(whom.id, whom.executionId);
  const signal = AbortSignal.timeout(QUERY_MS);
  // Unwrapped, so that a restart of the server is known as one and waited out.
  const send = () =>
    handle.query<Answer>(query).catch((error: unknown) => {
      throw error instanceof ServiceError && isGrpcServiceError(error.cause) ? error.cause : error;
    });
  try {
    return await server.call(send, { signal, wait: true });
  } catch (cause) {
    // What the server could not deliver says nothing of the run's history.
    if (cause instanceof WorkflowNotFoundError || isGrpcServiceError(cause)) throw cause;
    const code = cause === signal.reason ? 'no_worker' : 'unreadable';
    const detail = code === 'no_worker' ? `Its task queue is "${run.info.taskQueue}".` : (cause as Error).message;
    throw new RetryError(run.id, code, detail, { cause });
  }
}
