/** A worker serves its whole task queue. Where runs share one, what the others do is shown, so that none acts unseen. */
import type { AgentClient, AgentRun, RunEvent } from '../../client';
import { explain } from '../exit';
import { eventLines } from '../render/event-lines';
import { clipLine, line } from '../render/format';
import { say, sayLines } from '../render/terminal';
import { type LocalAgents, withWorker } from './local-worker';
import { openRuns } from './queues';
import type { Temporal } from './temporal';

export interface WorkerSite {
  client: AgentClient;
  temporal: Temporal;
  localAgents: LocalAgents;
  taskQueue: string;
}

const SHOWN: RunEvent['type'][] = ['tool_start', 'tool', 'approval', 'end'];

/** Runs a worker for the sake of the runs `own`, for as long as `work` takes. */
export async function withWorkerFor<Result>(site: WorkerSite, own: string[], work: () => Promise<Result>) {
  const { client, temporal, localAgents, taskQueue } = site;
  const others = (await openRuns(client, taskQueue)).map(({ id }) => id).filter((id) => !own.includes(id));
  if (others.length > 0)
    say(`These open runs share the task queue, so they go on too: ${clipLine(others.join(', '), 200)}`, 'yellow');
  const watches = await Promise.all(others.map((id) => watch(client.get(id))));
  try {
    return await withWorker(temporal, localAgents, taskQueue, work);
  } finally {
    await Promise.all(watches.map((finish) => finish()));
  }
}

/** Shows what a run does from now on. The function that it gives shows the rest, and stops. */
async function watch(run: AgentRun): Promise<() => Promise<void>> {
  let after: string | undefined;
  const stop = new AbortController();
  const warn = (error: unknown) => say(`What run ${run.id} does cannot be shown: ${explain(error)}`, 'yellow');

  async function read(show: boolean, signal?: AbortSignal) {
    for await (const event of run.events({ after, follow: Boolean(signal), signal })) {
      after = event.cursor;
      if (!show || !SHOWN.includes(event.type)) continue;
      const lines = eventLines(event, { runId: run.id, whole: true });
      sayLines(lines.map(({ text, style }) => line(`[${run.id}] ${text}`, style)));
    }
  }

  await read(false).catch(warn);
  // The last read reports whatever ends this one.
  const following = read(true, stop.signal).catch(() => {});
  return async () => {
    stop.abort();
    await following;
    await read(true).catch(warn);
  };
}
