/**
 * All that the worker uses of Temporal's SDK without its promise to keep it. After an upgrade of the SDK, look here
 * first: `test/worker/sandbox.test.ts` holds the deadlock check, `test/workflows/waits/approvals.e2e.test.ts` the
 * service, and `test/worker/concurrency.e2e.test.ts` the shutdown.
 */
import type { Client, Connection } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { prebuiltBundlePath } from './bundle';

/**
 * A worker with no deadlock check, for a bundle that holds only Holdfast's workflows. The SDK takes 5 s by the clock in
 * workflow code for a deadlock, and stopping that code can abort Node. No agent's code is there, so only a process that
 * was paused gets that far. With any timeout at all, Node also starts a thread for each call into the sandbox.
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

/** A worker has no event for the start of its drain, but every way to that goes through this method. */
export function onShutdown(worker: Worker, listener: () => void): void {
  const shutdown = worker.shutdown.bind(worker);
  worker.shutdown = () => (shutdown(), listener());
}

/** The connection of an activity's client has this service, though its type does not say so. */
export const operatorServiceOf = ({ connection }: Client) =>
  (connection as Client['connection'] & Pick<Connection, 'operatorService'>).operatorService;
