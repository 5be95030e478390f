/** Retries all runs that failed in an incident. */
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type AgentClient, type AgentRun, RetryError, type RetryErrorCode, type RunSummary } from '../../client';
import { failedSince } from '../../client/failed-runs';
import { Server } from '../../client/transport/server';
import type { Limits, RunPhase } from '../../protocol';
import { EXIT, explain, UsageError } from '../exit';
import { clipLine, count, line, table, time } from '../render/format';
import { printJson, printLines, say } from '../render/terminal';
import { catchInterrupts } from '../session/interrupt';
import { agentsFromFile, builtInAgents, type LocalAgents, serves } from '../session/local-worker';
import { withWorkerFor } from '../session/other-runs';
import type { WorkerFlags } from '../session/pick-up';
import { canAsk, confirm } from '../session/prompt';
import { ownerOf } from '../session/queues';
import { type Temporal, withRuns } from '../session/temporal';
import { hasWorker, noWorker } from '../session/watchdog';
import { requireEndpoint } from '../session/workspace-agent';
import { osUser } from '../session/user';

interface Options extends WorkerFlags {
  since: Date;
  limits: Limits;
  yes?: boolean;
  json?: boolean;
}

interface Batch extends Options {
  client: AgentClient;
  temporal: Temporal;
  signal: AbortSignal;
}

type Outcome = { runId: string } & (
  { retried: true; state?: RunPhase } | { retried: false; code?: RetryErrorCode; message: string }
);

/** Each retry has a worker replay a whole run. */
const AT_ONCE = 4;

export const retryFailed = (options: Options): Promise<void> =>
  withRuns(async (client, temporal) => {
    const runs = await failedSince(new Server(client.temporal), client.taskQueue, options.since);
    if (runs.length === 0) return options.json ? printJson([]) : say(`No run has failed since ${time(options.since)}.`);
    const rows = runs.map(({ id, agent, endedAt, task }) => [id, agent, time(endedAt!), clipLine(task, 50)]);
    say(table(['RUN', 'AGENT', 'FAILED', 'TASK'], rows));
    if (!options.yes && !canAsk()) throw new UsageError('Nothing was retried. With no terminal to ask at, add --yes.');
    if (!options.yes && !(await confirm(`Retry ${count(runs.length, 'run')}?`)))
      throw new Error('Nothing was retried.');

    const batch = { ...options, client, temporal, signal: catchInterrupts() };
    const outcomes: Outcome[] = [];
    for (const queue of new Set(runs.map(({ taskQueue }) => taskQueue))) {
      const ofQueue = runs.filter(({ taskQueue }) => taskQueue === queue);
      outcomes.push(...(await retryOnQueue(batch, queue, ofQueue)));
    }

    if (options.json) printJson(outcomes);
    else printLines(outcomes.map(lineOf));
    if (batch.signal.aborted) process.exitCode = EXIT.interrupted;
    else if (outcomes.some((each) => !each.retried || each.state === 'failed')) process.exitCode = EXIT.failed;
  });

async function retryOnQueue(batch: Batch, taskQueue: string, runs: RunSummary[]): Promise<Outcome[]> {
  const { client, temporal, limits, signal } = batch;
  const localAgents = await agentsHere(batch, taskQueue, runs);
  const limit = pLimit(AT_ONCE);
  let isServed = Boolean(localAgents) || (await hasWorker(client, taskQueue));

  async function retryOne(runId: string): Promise<Outcome> {
    if (signal.aborted) return { runId, retried: false, message: 'The command was interrupted.' };
    if (!isServed) return { runId, retried: false, code: 'no_worker', message: noWorker(taskQueue) };
    try {
      await client.get(runId).retry({ limits, by: osUser() });
      return { runId, retried: true };
    } catch (error) {
      const code = error instanceof RetryError ? error.code : undefined;
      // Finding that out takes a while, and would again for each run.
      if (code === 'no_worker') isServed = false;
      return { runId, retried: false, code, message: explain(error) };
    }
  }

  const retryAll = () => Promise.all(runs.map(({ id }) => limit(retryOne, id)));
  if (!localAgents) return retryAll();
  return withWorkerFor(
    { client, temporal, localAgents, taskQueue },
    runs.map(({ id }) => id),
    async () => {
      const outcomes = await retryAll();
      say('This command is their worker, until each has ended or waits.', 'dim');
      for (const each of outcomes) if (each.retried) each.state = await stateAtRest(client.get(each.runId), signal);
      return outcomes;
    },
  );
}

/** A deployment's queue is left to its own workers. */
async function agentsHere(batch: Batch, taskQueue: string, runs: RunSummary[]): Promise<LocalAgents | undefined> {
  if (batch.worker === false || ownerOf(batch.temporal, taskQueue) !== 'this folder') return undefined;
  const builtIn = builtInAgents(runs[0]!.agent);
  if (builtIn) {
    requireEndpoint();
    return builtIn;
  }
  const ofFile = await agentsFromFile(batch.agents);
  return ofFile && runs.every(({ agent }) => serves(ofFile, agent)) ? ofFile : undefined;
}

async function stateAtRest(run: AgentRun, signal: AbortSignal): Promise<RunPhase> {
  for (; ; await sleep(200)) {
    const { state, endedAt } = await run.describe();
    if (endedAt || signal.aborted) return state;
    // These two also see what a sub-agent waits for.
    if ((await run.approvals()).length + (await run.waits()).length > 0) return 'waiting';
    // Its thread may be held by a run that waits.
    if (state === 'queued' && (await isStillQueued(run))) return state;
  }
}

const isStillQueued = async (run: AgentRun) => sleep(5_000).then(async () => (await run.describe()).state === 'queued');

const lineOf = (outcome: Outcome) =>
  outcome.retried
    ? line(`↻ ${outcome.runId}: retried${outcome.state ? `, now ${outcome.state}` : ''}`)
    : line(`✗ ${outcome.runId}: ${outcome.message}`, 'red');
