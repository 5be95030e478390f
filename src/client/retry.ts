/** Has an ended run go on, from the checkpoint that the run itself gives. */
import {
  digestOfMessages,
  type Limits,
  QUERIES,
  type RetryAnswer,
  type RunInput,
  type ThreadMemory,
  threadWorkflowId,
} from '../protocol';
import { RetryError, type RetryErrorCode } from './errors';
import { readStart } from './history/read';
import { describeRun, isOpen, isSubAgent, summaryOf, wasTerminated } from './listing';
import { isFresh, reopen } from './reopen';
import { RETRY_ID_KEY, wasRetriedBy } from './repeats';
import { joinThread } from './threads/join';
import { GLANCE_MS, query } from './transport/query';
import { type Description, type Execution, ignoreNotFound, type Server } from './transport/server';

type Ready = Extract<RetryAnswer, { type: 'ready' }>;

interface RetryOptions {
  limits?: Limits;
  id?: string;
  by?: string;
}

export async function retry(server: Server, id: string, { limits = {}, id: once, by }: RetryOptions): Promise<void> {
  const { executionId, state, taskQueue } = await describeRun(server, id);
  const ended = await server.describe({ id, executionId });
  if (once !== undefined && (await wasRetriedBy(server, ended, once))) return;
  if (await isSubAgent(server, ended.info)) throw new RetryError(id, 'sub_agent');
  if (isOpen(ended.info)) {
    const { retryOf, isUndo } = await readStart(server, ended);
    if (retryOf !== undefined && !isUndo && isFresh(ended)) return;
    throw new RetryError(id, 'open');
  }
  if (state === 'completed') throw new RetryError(id, 'completed');
  if (wasTerminated(ended.info)) throw new RetryError(id, 'terminated');

  const ready = await checkpointOf(server, ended);
  const { thread } = ready.input;
  const input: RunInput = { ...ready.input, limits: merged(ready.input.limits, limits) };
  const hasMovedOn = await threadHasMovedOn(server, ended, ready);
  const next = await reopen(server, ended, {
    input,
    carried: { ...ready.carried, retry: { ...ready.carried.retry, by } },
    state: thread === undefined ? 'running' : 'queued',
    memo: once === undefined ? undefined : { [RETRY_ID_KEY]: once },
    // Refuse only if no other caller has retried the run meanwhile, since that retry also moves the thread on.
    check() {
      if (hasMovedOn) throw new RetryError(id, 'thread_moved_on');
    },
  });
  if (next?.isUndo) throw new RetryError(id, 'open', 'Somebody has just asked to undo it.');
  // If this fails, the run joins its thread by itself.
  if (thread !== undefined) await joinThread(server.temporal, thread, id, taskQueue, input).catch(() => {});
}

/** Only a worker can tell whether a thread has moved on. If none answers soon, a retry may work. */
export async function whyNoRetry(server: Server, id: string): Promise<RetryErrorCode | undefined> {
  const latest = await server.describe({ id });
  if (await isSubAgent(server, latest.info)) return 'sub_agent';
  if (isOpen(latest.info)) return 'open';
  if ((await summaryOf(server, latest.info)).state === 'completed') return 'completed';
  if (wasTerminated(latest.info)) return 'terminated';
  if ((await readStart(server, latest)).input.thread === undefined) return undefined;
  try {
    const deadline = AbortSignal.timeout(GLANCE_MS);
    const ready = await checkpointOf(server, latest, deadline);
    return (await threadHasMovedOn(server, latest, ready, deadline)) ? 'thread_moved_on' : undefined;
  } catch (error) {
    if (!(error instanceof RetryError)) throw error;
    return error.code === 'no_worker' ? undefined : error.code;
  }
}

function merged(old: Limits = {}, given: Limits): Limits {
  const named = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  return { ...old, ...named, perTool: given.perTool ? { ...old.perTool, ...given.perTool } : old.perTool };
}

async function checkpointOf(server: Server, ended: Description, deadline?: AbortSignal): Promise<Ready> {
  const answer = await ask<RetryAnswer>(server, ended, ended, QUERIES.retry, deadline);
  if (answer.type === 'ready') return answer;
  // A closed workflow whose run never came to an ending has failed outside Holdfast's code.
  throw new RetryError(ended.id, answer.because === 'open' ? 'unreadable' : answer.because);
}

async function threadHasMovedOn(
  server: Server,
  ended: Description,
  { input, threadDigest }: Ready,
  deadline?: AbortSignal,
): Promise<boolean> {
  if (input.thread === undefined || threadDigest === undefined) return false;
  const thread = { id: threadWorkflowId(input.thread) };
  const found = await server.describeWorkflow(thread).catch(ignoreNotFound);
  if (!found || !isOpen(found.workflowExecutionInfo!)) return true;
  const { messages } = await ask<ThreadMemory>(server, ended, thread, QUERIES.thread, deadline);
  return digestOfMessages(messages) !== threadDigest;
}

const ask = <Answer>(
  server: Server,
  run: Description,
  whom: Execution,
  name: string,
  deadline?: AbortSignal,
): Promise<Answer> =>
  query<Answer>(server, whom, name, {
    deadline,
    noWorker: () => new RetryError(run.id, 'no_worker', `Its task queue is "${run.info.taskQueue}".`),
    unreadable: (cause) => new RetryError(run.id, 'unreadable', cause.message, { cause }),
  });
