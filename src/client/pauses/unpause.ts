/** Lifts a pause, and has the runs that it held check again. */
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { options } from '../../agent/definition';
import { covers, type Pause, type PauseScope, SIGNALS } from '../../protocol';
import { waitingRuns } from '../approvals';
import { hasLabels } from '../filter/filter';
import { paceOf } from '../filter/requests';
import type { RunSummary } from '../listing';
import { inParallel } from '../parallel';
import { ignoreNotFound, type Server } from '../transport/server';
import { pauseOptions } from './pause';
import { liftPause, notPaused } from './store';

export interface UnpauseOptions {
  /** Rejects the held calls that the pause covers, although another pause may cover them too. */
  reject?: boolean;
  /** With `reject`, the model is told it. */
  reason?: string;
  by?: string;
}

export interface UnpauseReport {
  lifted: Pause[];
  remaining: Pause[];
  /** How many calls the pause held. Without `reject`, those that a remaining pause covers go on waiting. */
  held: number;
}

export const unpauseOptions = options({ ...pauseOptions.shape, reject: z.boolean().optional() });

/** 50 runs a second. */
const PACE = { burst: 1, intervalMs: 20 };
/** How long a call that was held just before the lift may take to show in a listing. */
const LISTING_LAG_MS = 1_500;

const pausedWaitsOf = ({ waits = [] }: RunSummary) => waits.filter((wait) => wait.type === 'paused');

/** A wait names only the oldest of the pauses that cover its call. */
export const countHeld = (runs: RunSummary[], pause: Pause): number =>
  runs.flatMap((run) =>
    pausedWaitsOf(run).filter(
      ({ pauseId, tool }) => pauseId === pause.id || covers(pause, { tool, agents: [run.agent], labels: run.labels }),
    ),
  ).length;

export async function unpause(
  server: Server,
  taskQueue: string,
  scope: PauseScope,
  { reject, ...who }: UnpauseOptions,
): Promise<UnpauseReport> {
  const { lifted, remaining } = await liftPause(server, { ...scope, ...who }, reject ? 'reject' : 'lift');
  const mayHaveChanged = ({ pauseId }: { pauseId?: string }) =>
    (reject && lifted.length > 0) || !remaining.some(({ id }) => id === pauseId);
  // Each signal adds to a run's history, so one tenant's pauses must not reach another's runs.
  const isDue = (run: RunSummary) => hasLabels(run.labels, scope.labels) && pausedWaitsOf(run).some(mayHaveChanged);
  // Also if nothing was lifted: an earlier `unpause` may have been killed half way.
  const woken = await wake(server, taskQueue, isDue).catch((cause) => {
    if (lifted.length === 0) return [];
    throw new Error('The pause was lifted, but not all held runs were told. They find out by themselves.', { cause });
  });
  if (!lifted[0]) throw notPaused(scope, remaining);
  return { lifted, remaining, held: countHeld(woken, lifted[0]) };
}

async function wake(server: Server, taskQueue: string, isDue: (run: RunSummary) => boolean): Promise<RunSummary[]> {
  const woken = new Map<string, RunSummary>();
  const pace = paceOf(PACE);
  async function wakeListed(): Promise<void> {
    const runs = (await waitingRuns(server, taskQueue, {})).map(({ run }) => run);
    const due = runs.filter((run) => isDue(run) && !woken.has(run.id));
    const oldestFirst = due.sort((a, b) => a.startedAt.getTime() - b.startedAt.getTime());
    await inParallel(oldestFirst, async (run) => {
      await pace();
      await signal(server, run.id).catch(ignoreNotFound);
      woken.set(run.id, run);
    });
  }
  await Promise.all([wakeListed(), sleep(LISTING_LAG_MS)]);
  await wakeListed();
  return [...woken.values()];
}

const signal = (server: Server, id: string) =>
  server.callOn({ id }, (service, { namespace, execution }) =>
    service.signalWorkflowExecution({ namespace, workflowExecution: execution, signalName: SIGNALS.pausesChanged }),
  );
