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
import { RetryError } from './errors';
import { readStart } from './history/read';
import { describeRun, isOpen, isSubAgent, wasTerminated } from './listing';
import { isFresh, reopen } from './reopen';
import { RETRY_ID_KEY, wasRetriedBy } from './repeats';
import { joinThread } from './threads/join';
import { query } from './transport/query';
import { type Description, type Execution, ignoreNotFound, type Server } from './transport/server';

type Ready = Extract<RetryAnswer, { type: 'ready' }>;

export async function retry(server: Server, id: string, limits: Limits = {}, once?: string): Promise<void> {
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
    carried: ready.carried,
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

function merged(old: Limits = {}, given: Limits): Limits {
  const named = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
  return { ...old, ...named, perTool: given.perTool ? { ...old.perTool, ...given.perTool } : old.perTool };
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

const ask = <Answer>(server: Server, run: Description, whom: Execution, name: string): Promise<Answer> =>
  query<Answer>(server, whom, name, {
    noWorker: () => new RetryError(run.id, 'no_worker', `Its task queue is "${run.info.taskQueue}".`),
    unreadable: (cause) => new RetryError(run.id, 'unreadable', cause.message, { cause }),
  });
