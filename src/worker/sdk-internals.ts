/**
 * All that the worker uses of Temporal's SDK without its promise to keep it. After an upgrade of the SDK, look here
 * first: `test/worker/workers.test.ts` holds the option, and `test/workflows/waits/approvals.test.ts` the service.
 */
import type { Client, Connection } from '@temporalio/client';

/**
 * The SDK takes 5 s by the clock in workflow code for a deadlock, and stopping that code can abort Node. No agent's code
 * is there, so only a process that was paused gets that far. `Worker.create` reads this option.
 */
export const NO_DEADLOCK_TIMEOUT = { isolateExecutionTimeout: '24d' };

/** The connection of an activity's client has this service, though its type does not say so. */
export const operatorServiceOf = ({ connection }: Client) =>
  (connection as Client['connection'] & Pick<Connection, 'operatorService'>).operatorService;
