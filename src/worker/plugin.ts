import type { Worker, WorkerOptions, WorkerPlugin } from '@temporalio/worker';
import { Agents, queueOf } from '../activities/agents';
import { callUserCode, PATIENCE_MS } from '../activities/deadline';
import type { Agent } from '../agent/agent';
import { idWithin, taskQueueName } from '../agent/ids';
import { storeIn } from '../blobs/blobs';
import { withConfiguredStore } from '../blobs/setting';
import { callback, check, duration, options } from '../agent/definition';
import { type CountedOutcome, type Duration, MAX_ID_BYTES, SHARED_TASK_QUEUE } from '../protocol';
import { z } from 'zod';
import { workerActivities } from './activities';
import { countOutcome } from './breaker';
import { deliveringResults } from './deliver-result';
import { DEFAULT_HEARTBEAT_MS, MAX_HEARTBEAT_MS } from './heartbeats';
import { startOutcomeMetric } from './outcome-metric';
import { startPauseMetric } from './pause-metric';
import { WorkerPauses } from './pauses';
import { onShutdown, OwnWorker } from './sdk-internals';
import { declareAttributes, declaredByEnvironment } from './search-attributes';
import { sharedWorkerOptions, whenSharing } from './shared-worker';
import { temporalActivities } from './temporal-activities';
import { type ToolActivity, ToolSlots } from './tool-slots';

export interface PluginOptions {
  /** Asked for a name that is not among the agents. */
  resolveAgent?: (name: string) => Agent | undefined;
  /** Adds arguments, reasons and providers' messages to the log lines. */
  logArguments?: boolean;
  /** Sends spans to the global OpenTelemetry provider. */
  tracing?: boolean;
  /** A folder or `s3://bucket/prefix` for files and large content. Default: HOLDFAST_BLOB_STORE. */
  blobStore?: string;
  /** Tool calls at once. The others wait in Temporal. Default: half of the worker's activity slots, and at most 100. */
  toolConcurrency?: number;
  /** Default 2 s, at most 5 s. A cancel reaches a running call within it, and streamed text in 15% of it. */
  heartbeatInterval?: Duration;
  /**
   * Says that the namespace has Holdfast's three search attributes, for Temporal Cloud, where a worker cannot ask. If it
   * lacks one, runs are blocked until that is registered. Default: HOLDFAST_SEARCH_ATTRIBUTES.
   */
  searchAttributes?: boolean;
}

export const pluginOptions = options({
  resolveAgent: callback.optional(),
  logArguments: z.boolean().optional(),
  tracing: z.boolean().optional(),
  searchAttributes: z.boolean().optional(),
  blobStore: z.string().optional(),
  toolConcurrency: z.int().positive().optional(),
  heartbeatInterval: duration
    .catch(NaN)
    .refine((ms) => ms >= 100 && ms <= MAX_HEARTBEAT_MS, 'expected from "100ms" to "5s"')
    .optional(),
});

/** For the options that the worker does not set itself. */
const DEFAULTS = {
  // Holdfast paces its heartbeats itself. The SDK would hold each back for seconds.
  maxHeartbeatThrottleInterval: 100,
  // How long a run waits for the worker that has it cached, and may be dead.
  stickyQueueScheduleToStartTimeout: 2_000,
  // After this long, model calls and reads move to another worker. A side effect is always waited for.
  shutdownGraceTime: 20_000,
} satisfies Partial<WorkerOptions>;

/** What the workers of rate-limited models, waiting tools and shared state take from the main one. */
const INHERITED = ['connection', 'namespace', 'identity', 'dataConverter', 'shutdownGraceTime'];

/** Adds agents to a Temporal worker. Its workflows file needs `export * from 'holdfast/workflow'`. */
export function holdfast(given: Agent | readonly Agent[], settings: PluginOptions = {}): WorkerPlugin {
  const { toolConcurrency, heartbeatInterval = DEFAULT_HEARTBEAT_MS } = check(
    'options of holdfast()',
    pluginOptions,
    settings,
  );
  const hasAttributes = settings.searchAttributes ?? declaredByEnvironment();
  const agents = new Agents(given, settings.resolveAgent);
  const pauses = new WorkerPauses();
  const activities = workerActivities(agents, settings, heartbeatInterval, pauses);
  const sharing = whenSharing(agents.all);
  const otherWorkers = new Map<string, Promise<WorkerOptions>[]>();
  /** By task queue. */
  const drainingSince = new Map<string, number>();

  return {
    name: 'holdfast',
    configureWorker(given) {
      const own = { ...given, dataConverter: withConfiguredStore(settings.blobStore, given.dataConverter) };
      const { taskQueue, connection, namespace = 'default' } = own;
      check('task queue', taskQueueName, taskQueue);
      if (connection) storeIn(own.dataConverter)?.useWith(connection.workflowService, namespace);
      if (connection && hasAttributes) declareAttributes(connection, namespace);
      const inherited = {
        ...DEFAULTS,
        ...Object.fromEntries(Object.entries(own).filter(([name]) => INHERITED.includes(name))),
      };
      drainingSince.delete(taskQueue);
      const delivering = deliveringResults(() => drainingSince.get(taskQueue));
      const interceptors = { ...own.interceptors, activity: [delivering, ...(own.interceptors?.activity ?? [])] };
      // Keys and counters belong to the whole namespace, and so to no deployment.
      const { workerDeploymentOptions } = own;
      const forAgents = { ...inherited, interceptors, workerDeploymentOptions };
      const toolSlots = new ToolSlots(own, toolConcurrency);
      const runTool = activities['holdfast.tool'] as ToolActivity;
      const rateLimited = [...ratesOf(agents, taskQueue)].map(([queue, rate]) => ({
        ...forAgents,
        maxConcurrentActivityTaskExecutions: own.maxConcurrentActivityTaskExecutions,
        activities,
        taskQueue: queue,
        maxTaskQueueActivitiesPerSecond: rate,
      }));
      otherWorkers.set(taskQueue, [
        ...rateLimited.map((each) => Promise.resolve(each)),
        Promise.resolve({ ...forAgents, ...toolSlots.overflowWorker(runTool) }),
        sharing.begun.then(() => sharedWorkerOptions(inherited)),
      ]);
      return {
        ...DEFAULTS,
        ...own,
        interceptors,
        activities: {
          ...own.activities,
          ...activities,
          ...temporalActivities,
          ...sharing.activities,
          'holdfast.countOutcome': (outcome: CountedOutcome) => countOutcome(sharing.activities, pauses, outcome),
          'holdfast.tool': toolSlots.guard(runTool),
        },
      };
    },
    async runWorker(worker, next) {
      // The worker starts first, so that it can be shut down as soon as `run()` has been called.
      const running = next(worker);
      startOutcomeMetric(worker, agents.all);
      const stopped = running.catch(() => {});
      startPauseMetric(worker, stopped);
      const draining = new Promise<void>((resolve) => onShutdown(worker, resolve));
      void draining.then(() => drainingSince.set(worker.options.taskQueue, Date.now()));
      const others = otherWorkers.get(worker.options.taskQueue)!.map(async (needed) => {
        const options = await Promise.race([stopped, needed]);
        if (!options) return;
        // A run that drains may still ask a key or a counter. It must not begin a call.
        const end = options.taskQueue === SHARED_TASK_QUEUE ? stopped : Promise.race([draining, stopped]);
        await runBeside(await OwnWorker.create(options), end);
      });
      // If one of those fails, stop this one too. Otherwise it would look healthy while its runs hang.
      Promise.all(others).catch(() => worker.getState() === 'RUNNING' && worker.shutdown());
      await Promise.allSettled([running, ...others]);
      pauses.rest();
      const tools = new Set(agents.all.flatMap((agent) => [...agent.tools.values(), ...(agent.unlisted ?? [])]));
      await Promise.allSettled(
        [...tools].map((tool) => callUserCode('close', PATIENCE_MS.close, () => tool.close?.())),
      );
      await Promise.all([running, ...others]);
    },
  };
}

/** Not `runUntil`, which throws if a signal stops this worker while the main one still drains. */
function runBeside(worker: Worker, end: Promise<unknown>): Promise<void> {
  const running = worker.run();
  void end.then(() => worker.getState() === 'RUNNING' && worker.shutdown());
  return running;
}

/** Models of one name share a queue, at the lowest of their rates. */
function ratesOf(agents: Agents, taskQueue: string): Map<string, number> {
  const rates = new Map<string, number>();
  for (const model of agents.all.flatMap(({ models }) => models)) {
    const queue = queueOf(model, taskQueue);
    if (!queue) continue;
    check(`task queue "${queue}", which holds the model's requestsPerSecond`, idWithin(MAX_ID_BYTES.any), queue);
    rates.set(queue, Math.min(model.requestsPerSecond!, rates.get(queue) ?? Infinity));
  }
  return rates;
}
