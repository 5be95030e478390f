/** What `start` does about the open runs of its thread. */
import { parseMessage, type SentMessage } from '../../protocol';
import { AgentRun } from '../agent-run';
import { RunExistsError, SendError } from '../errors';
import { hasAccepted, send, unlessRefused } from '../send';
import { ignoreNotFound, type Server } from '../transport/server';
import { runsAmong, visitorsOf } from './runs';

/** Gives the id of the run that has the message. Undefined if no run took it, so that it can be a new run's input. */
export async function steer(server: Server, thread: string, sent: SentMessage): Promise<string | undefined> {
  const message = unlessRefused(parseMessage(sent));
  const { queue = [], left = [] } = (await visitorsOf(server, thread)) ?? {};
  if (message.id !== undefined) {
    // A twin of this request has just started that run.
    const { id } = message;
    if ([...left, ...queue].includes(id) && (await server.describe({ id }).catch(ignoreNotFound)))
      throw new RunExistsError(id);
    for (const run of await runsAmong(server, thread, [...left.slice(-1), ...queue], 'all')) {
      if (await hasAccepted(server, run.id, message)) return run.id;
    }
  }
  for (const run of await runsAmong(server, thread, queue, 'open')) {
    if (run.isCancelled) continue;
    try {
      await send(server, run.id, message);
      return run.id;
    } catch (error) {
      if (!(error instanceof SendError && error.code === 'ended')) throw error;
    }
  }
  return undefined;
}

/** Cancels the thread's open runs, but for the one that a twin of this request may have started meanwhile. */
export async function interrupt(server: Server, thread: string, except?: string): Promise<void> {
  const queue = (await visitorsOf(server, thread))?.queue.filter((id) => id !== except) ?? [];
  await cancelInTurn(server, await runsAmong(server, thread, queue, 'open'));
}

/** The run that has the turn is cancelled last, so that none behind it begins. */
export async function cancelInTurn(server: Server, runs: { id: string }[]): Promise<void> {
  for (const { id } of [...runs.slice(1), ...runs.slice(0, 1)]) await new AgentRun(id, server).cancel();
}
