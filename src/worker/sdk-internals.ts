/**
 * The unpublished parts of Temporal's SDK that the worker uses. Any release of the SDK may change them, so look here
 * first after an upgrade. `test/worker/sandbox.test.ts` tests the deadlock check,
 * `test/workflows/waits/approvals.e2e.test.ts` the operator service, and
 * `test/worker/concurrency.e2e.test.ts` the shutdown.
 */
import type { Client, Connection } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { checkSdkHas } from '../client/transport/sdk-internals';
import { prebuiltBundlePath } from './bundle';

// An override of a method that is gone would never be called, and the deadlock check would be back with no error.
checkSdkHas('@temporalio/worker', {
  'Worker.createWorkflowCreator': Reflect.get(Worker, 'createWorkflowCreator') as unknown,
});

/**
 * A worker with no deadlock check, for a bundle that holds only Holdfast's workflows. The SDK reports a deadlock when
 * workflow code runs for 5 s, and stopping that code can abort Node. The bundle holds no user's code, so only a paused
 * process takes that long. A timeout of any length also makes Node start a thread for each call into the sandbox.
 */
export class OwnWorker extends Worker {
  protected static override createWorkflowCreator: typeof Worker.createWorkflowCreator = async (
    bundle,
    options,
    logger,
  ) => {
    if (bundle.filename !== prebuiltBundlePath)
      return super.createWorkflowCreator(bundle, { ...options, isolateExecutionTimeoutMs: undefined! }, logger);
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- another release of the SDK may lack what it loads
    const { Sandbox } = require('./sandbox/sdk-internals') as typeof import('./sandbox/sdk-internals');
    return new Sandbox(bundle, options.activities.keys());
  };
}

/** Calls `listener` when the worker begins to drain. The SDK has no event for that, but always calls `shutdown`. */
export function onShutdown(worker: Worker, listener: () => void): void {
  const shutdown = worker.shutdown.bind(worker);
  worker.shutdown = () => (shutdown(), listener());
}

/** The connection of an activity's client has this service, though its type does not say so. */
export const operatorServiceOf = ({ connection }: Client) =>
  (connection as Client['connection'] & Pick<Connection, 'operatorService'>).operatorService;

/** The SDK logs this warning for a worker that has only activities, such as the worker of the overflow queue. */
export const NO_WORKFLOWS_WARNING = 'No workflows registered, not polling for workflow tasks';
