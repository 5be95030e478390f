/** What `start` does about the open runs of its thread. */
import { filesField, parseMessage, type Replaced, type Steering, type ThreadClaim } from '../../protocol';
import { AgentRun } from '../agent-run';
import { begin } from '../begin';
import { RunExistsError, SendError } from '../errors';
import { hasAccepted, sendSteering, unlessRefused } from '../send';
import { ignoreNotFound, type Server } from '../transport/server';
import { claimThread, reachable } from './labels';
import { queueOf } from './recent';
import { runsAmong } from './runs';

/**
 * Gives the id of the run that has the message. Undefined if no run took it, so that it can be a new run's input.
 * `from` is the run that forwards the message. Only runs behind that one are tried, so that it never comes back.
 */
export async function steer(server: Server, steering: Steering, from?: string): Promise<string | undefined> {
  const message = unlessRefused(parseMessage(steering.message));
  const { options } = steering.nextRun;
  const { thread } = options;
  const ownRuns = async (ids: string[], which: 'all' | 'open') =>
    reachable(server, thread, options, await runsAmong(server, thread, behind(from, ids), which));
  const { queue, lastToLeave } = await queueOf(server, thread);
  if (message.id !== undefined) {
    // A duplicate of this request has just started that run.
    const { id } = message;
    if (await server.describe({ id }).catch(ignoreNotFound)) throw new RunExistsError(id);
    const recent = lastToLeave === undefined ? queue : [lastToLeave, ...queue];
    for (const run of await ownRuns(recent, 'all')) {
      if (await hasAccepted(server, run.id, message)) return run.id;
    }
  }
  for (const run of await ownRuns(queue, 'open')) {
    const taker = run.isCancelled ? undefined : await sendSteering(server, run.id, steering);
    if (taker === undefined) continue;
    await claimThread(server, thread, steering.nextRun.taskQueue, options);
    return taker;
  }
  return undefined;
}

const behind = (id: string | undefined, ids: string[]): string[] =>
  ids.slice(ids.findLastIndex((each) => each === id) + 1);

/** Steers the thread for the run `from`, which is ending. The message gets an id, so that a second attempt adds nothing. */
export async function forward(server: Server, from: string, { message, nextRun }: Steering): Promise<string> {
  const { id, options } = nextRun;
  const { text, files } = message;
  if (await server.describe({ id }).catch(ignoreNotFound)) return id;
  const steered = await steer(server, { message: { text, ...filesField(files), id }, nextRun }, from).catch(
    (error: unknown) => {
      // A message that the next run has no room for starts a run of its own.
      if (error instanceof SendError) return undefined;
      throw error;
    },
  );
  return steered ?? begin(server.temporal, { ...options, input: text, ...filesField(files) }, nextRun);
}

/** It comes before the open runs are cancelled, so that a wrong id changes nothing. */
export async function checkReplaced(server: Server, thread: string, { run }: Replaced): Promise<void> {
  if ((await runsAmong(server, thread, [run], 'all')).length > 0) return;
  throw new Error(`Nothing was replaced. Thread ${JSON.stringify(thread)} has no run ${JSON.stringify(run)}.`);
}

/** Cancels the thread's open runs, except one that a duplicate of this request may have started meanwhile. */
export async function interrupt(server: Server, thread: string, claim: ThreadClaim, except?: string): Promise<void> {
  const queue = (await queueOf(server, thread)).queue.filter((id) => id !== except);
  await cancelInTurn(server, await reachable(server, thread, claim, await runsAmong(server, thread, queue, 'open')));
}

/** The run that has the turn is cancelled last, so that none behind it begins. */
export async function cancelInTurn(server: Server, runs: { id: string }[]): Promise<void> {
  for (const { id } of [...runs.slice(1), ...runs.slice(0, 1)]) await new AgentRun(id, server).cancel();
}
