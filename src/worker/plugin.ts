import { Worker, type WorkerOptions, type WorkerPlugin } from '@temporalio/worker';
import { Agents, queueOf } from '../activities/agents';
import { callUserCode, PATIENCE_MS } from '../activities/deadline';
import type { Agent } from '../agent/agent';
import { callback, check, options } from '../agent/definition';
import { withConfiguredStore } from '../blobs/setting';
import { z } from 'zod';
import { workerActivities } from './activities';
import { startOutcomeMetric } from './outcome-metric';
import { sharedWorkerOptions, whenSharing } from './shared-worker';
import { temporalActivities } from './temporal-activities';

export interface PluginOptions {
  /** Asked for a name that is not among the agents. */
  resolveAgent?: (name: string) => Agent | undefined;
  /** Adds arguments, reasons and providers' messages to the log lines. */
  logArguments?: boolean;
  /** Sends spans to the global OpenTelemetry provider. */
  tracing?: boolean;
  /** A folder or `s3://bucket/prefix` for files and large content. Default: HOLDFAST_BLOB_STORE. */
  blobStore?: string;
}

export const pluginOptions = options({
  resolveAgent: callback.optional(),
  logArguments: z.boolean().optional(),
  tracing: z.boolean().optional(),
  blobStore: z.string().optional(),
});

/** For the options that the worker does not set itself. */
const DEFAULTS = {
  // Streamed text and cancellation both travel with heartbeats.
  maxHeartbeatThrottleInterval: 100,
  // How long a run waits for the worker that has it cached, and may be dead.
  stickyQueueScheduleToStartTimeout: 2_000,
  // After this long, model calls and reads move to another worker. A side effect is always waited for.
  shutdownGraceTime: 20_000,
} satisfies Partial<WorkerOptions>;

/** What the workers of rate-limited models and of shared state take from the main one. */
const INHERITED = ['connection', 'namespace', 'identity', 'dataConverter', 'shutdownGraceTime'];

/** Adds agents to a Temporal worker. Its workflows file needs `export * from 'holdfast/workflow'`. */
export function holdfast(given: Agent | readonly Agent[], settings: PluginOptions = {}): WorkerPlugin {
  check('options of holdfast()', pluginOptions, settings);
  const agents = new Agents(given, settings.resolveAgent);
  const activities = workerActivities(agents, settings);
  const sharing = whenSharing(agents.all);
  const otherWorkers = new Map<string, Promise<WorkerOptions>[]>();

  return {
    name: 'holdfast',
    configureWorker(given) {
      const own = { ...given, dataConverter: withConfiguredStore(settings.blobStore, given.dataConverter) };
      const { taskQueue } = own;
      const inherited = {
        ...DEFAULTS,
        ...Object.fromEntries(Object.entries(own).filter(([name]) => INHERITED.includes(name))),
      };
      const rateLimited = [...ratesOf(agents, taskQueue)].map(([queue, rate]) => ({
        ...inherited,
        activities,
        taskQueue: queue,
        maxTaskQueueActivitiesPerSecond: rate,
      }));
      otherWorkers.set(taskQueue, [
        ...rateLimited.map((each) => Promise.resolve(each)),
        sharing.begun.then(() => sharedWorkerOptions(inherited)),
      ]);
      return {
        ...DEFAULTS,
        ...own,
        activities: { ...own.activities, ...activities, ...temporalActivities, ...sharing.activities },
      };
    },
    async runWorker(worker, next) {
      // The worker starts first, so that it can be shut down as soon as `run()` has been called.
      const running = next(worker);
      startOutcomeMetric(worker, agents.all);
      const stopped = running.catch(() => {});
      const others = otherWorkers.get(worker.options.taskQueue)!.map(async (needed) => {
        const options = await Promise.race([stopped, needed]);
        if (options) await runBeside(await Worker.create(options), stopped);
      });
      // If one of those fails, stop this one too. Otherwise it would look healthy while its runs hang.
      Promise.all(others).catch(() => worker.getState() === 'RUNNING' && worker.shutdown());
      await Promise.allSettled([running, ...others]);
      const tools = new Set(agents.all.flatMap((agent) => [...agent.tools.values()]));
      await Promise.allSettled(
        [...tools].map((tool) => callUserCode('close', PATIENCE_MS.close, () => tool.close?.())),
      );
      await Promise.all([running, ...others]);
    },
  };
}

/** Not `runUntil`, which throws if a signal stops this worker while the main one still drains. */
function runBeside(worker: Worker, mainStopped: Promise<unknown>): Promise<void> {
  const running = worker.run();
  void mainStopped.then(() => worker.getState() === 'RUNNING' && worker.shutdown());
  return running;
}

/** Models of one name share a queue, at the lowest of their rates. */
function ratesOf(agents: Agents, taskQueue: string): Map<string, number> {
  const rates = new Map<string, number>();
  for (const model of agents.all.flatMap(({ models }) => models)) {
    const queue = queueOf(model, taskQueue);
    if (queue) rates.set(queue, Math.min(model.requestsPerSecond!, rates.get(queue) ?? Infinity));
  }
  return rates;
}
