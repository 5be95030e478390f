import type { AgentClient } from '../../client';
import { SHARED_TASK_QUEUE } from '../../protocol';
import { withWorker } from './local-worker';
import { withRuns } from './temporal';

/** Only a worker can answer for a key or a counter, and a folder's own server usually has none. */
export const withSharedWorker = <Value>(ask: (client: AgentClient) => Promise<Value>): Promise<Value> =>
  withRuns((client, temporal) =>
    temporal.embedded ? withWorker(temporal, { agents: [] }, SHARED_TASK_QUEUE, () => ask(client)) : ask(client),
  );
