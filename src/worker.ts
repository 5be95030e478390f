/** `holdfast/worker`: runs agents, in a worker of their own or in yours. */
import { NativeConnection } from '@temporalio/worker';
import { z } from 'zod';
import type { Agent } from './agent/agent';
import { check, duration, options } from './agent/definition';
import { idWithin } from './agent/ids';
import { type ConnectOptions, resolveConnection } from './connection';
import { type Duration, MAX_ID_BYTES } from './protocol';
import { workflowCode } from './worker/bundle';
import { holdfast, type PluginOptions, pluginOptions } from './worker/plugin';
import { installRuntime, type RuntimeOptions } from './worker/runtime';
import { OwnWorker } from './worker/sdk-internals';
import { containStrayRejections } from './worker/stray-rejections';

export { holdfast, type PluginOptions };

export interface CreateWorkerOptions extends PluginOptions, ConnectOptions, RuntimeOptions {
  agents: Agent | readonly Agent[];
  /** How long a shutdown waits for model calls and reads. Default 20 s. It always waits for side effects. */
  drainTime?: Duration;
  /** Model calls, tool calls and bookkeeping that it takes from its task queue at once. Default 600. */
  concurrency?: number;
  /** Makes it a worker of this version of a Temporal Worker Deployment. Runs move to the version that is current. */
  deployment?: { name: string; buildId: string };
}

export interface AgentWorker {
  readonly taskQueue: string;
  /** Resolves when the worker has drained. */
  run(): Promise<void>;
  shutdown(): void;
  runUntil<Value>(work: () => Promise<Value>): Promise<Value>;
}

const later = z.unknown().optional();
/** The SDK's core sets memory aside for each slot, and aborts the process if it cannot. */
const MAX_CONCURRENCY = 100_000;
/**
 * Temporal refuses the polls of a worker with a reserved or very long name. It then looks healthy, gets no work and never
 * drains.
 */
const versionPart = idWithin(MAX_ID_BYTES.versionPart).regex(/^(?!__)/, 'expected no "__" at the start');

const workerOptions = options({
  agents: later,
  ...pluginOptions.shape,
  address: later,
  namespace: later,
  taskQueue: later,
  encryptionKeys: later,
  dataConverter: later,
  metricsAddress: z.string().optional(),
  logLevel: z.enum(['INFO', 'WARN', 'ERROR']).optional(),
  handleSignals: z.boolean().optional(),
  drainTime: duration.optional(),
  concurrency: z.int().positive({ abort: true }).max(MAX_CONCURRENCY).default(600),
  deployment: options({
    name: versionPart.regex(/^[^.:]*$/, 'expected a name with no dot or colon'),
    buildId: versionPart,
  }).optional(),
}).refine(({ concurrency, toolConcurrency = 0 }) => toolConcurrency < concurrency, {
  path: ['toolConcurrency'],
  error: 'expected less than concurrency, or slow tools could leave no slot for a model call',
});

/** The cache bounds a worker's memory, however many runs wait. One that was dropped is replayed when it wakes. */
const MIN_CACHED_RUNS = 250;
const MIN_LOCAL_SLOTS = 100;
/** A task that finds no open poll goes through Temporal's database. With the SDK's 5 polls, most tasks of a busy worker do. */
const WORKFLOW_POLLS = 20;

export async function createWorker(given: CreateWorkerOptions): Promise<AgentWorker> {
  const { drainTime, concurrency, deployment, toolConcurrency, heartbeatInterval } = check(
    'worker options',
    workerOptions,
    given,
  );
  const { agents, resolveAgent, logArguments, tracing, searchAttributes, metricsAddress, logLevel, handleSignals } =
    given;
  const plugin = holdfast(agents, {
    resolveAgent,
    logArguments,
    tracing,
    searchAttributes,
    toolConcurrency,
    heartbeatInterval,
  });
  const { connection: settings, namespace, taskQueue, dataConverter } = await resolveConnection(given);
  installRuntime({ metricsAddress, logLevel, handleSignals });
  containStrayRejections();

  const connection = await NativeConnection.connect(settings).catch((cause: Error) => {
    throw new Error(
      `Cannot reach Temporal at ${settings.address}. Start one with "holdfast server", or set TEMPORAL_ADDRESS.`,
      { cause },
    );
  });
  const worker = await OwnWorker.create({
    connection,
    namespace,
    taskQueue,
    dataConverter,
    ...workflowCode(dataConverter),
    ...(drainTime && { shutdownGraceTime: drainTime }),
    maxConcurrentWorkflowTaskPolls: WORKFLOW_POLLS,
    maxConcurrentActivityTaskExecutions: concurrency,
    // Local reads count among the tools, so they too leave slots for bookkeeping.
    maxConcurrentLocalActivityExecutions: Math.max(MIN_LOCAL_SLOTS, concurrency),
    // With fewer, the runs at work would push each other out, and be replayed at every step.
    maxCachedWorkflows: Math.max(MIN_CACHED_RUNS, concurrency),
    workerDeploymentOptions: deployment && {
      version: { deploymentName: deployment.name, buildId: deployment.buildId },
      useWorkerVersioning: true,
      // A pinned thread would need the workers of its version for ever.
      defaultVersioningBehavior: 'AUTO_UPGRADE',
    },
    plugins: [plugin],
  }).catch(async (error: unknown) => {
    await connection.close();
    throw error;
  });
  return {
    taskQueue,
    run: () => worker.run().finally(() => connection.close()),
    runUntil: (work) => worker.runUntil(work).finally(() => connection.close()),
    shutdown: () => void (worker.getState() === 'RUNNING' && worker.shutdown()),
  };
}
