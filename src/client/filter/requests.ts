/** Requests to Temporal's visibility store. A namespace may make only a few a second, which all of its clients share. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isGrpcServiceError, type WorkflowService } from '@temporalio/client';
import type { Server } from '../transport/server';

/** Resolves when the next request may be sent. */
export type Pace = () => Promise<void>;

const RESOURCE_EXHAUSTED = 8;
const PAUSE_MS = 1_000;

export const listPage = (server: Server, query: string, nextPageToken?: Uint8Array, pace?: Pace) =>
  withinLimit(server, pace, (service) =>
    service.listWorkflowExecutions({ namespace: server.namespace, query, pageSize: 1_000, nextPageToken }),
  );

export async function countOf(server: Server, query: string, pace?: Pace): Promise<number> {
  const request = { namespace: server.namespace, query };
  return Number((await withinLimit(server, pace, (service) => service.countWorkflowExecutions(request))).count);
}

/** Waits for as long as the namespace is at its limit. */
async function withinLimit<Reply>(
  server: Server,
  pace: Pace | undefined,
  send: (service: WorkflowService) => Promise<Reply>,
): Promise<Reply> {
  for (;;) {
    await pace?.();
    try {
      return await server.call(send);
    } catch (error) {
      if (!isGrpcServiceError(error) || Number(error.code) !== RESOURCE_EXHAUSTED) throw error;
      await sleep(PAUSE_MS * (0.5 + Math.random()));
    }
  }
}

/** Lets `burst` requests through at once, and then one every `intervalMs`. */
export function paceOf({ burst, intervalMs }: { burst: number; intervalMs: number }): Pace {
  let nextAt = -Infinity;
  return async () => {
    const now = performance.now();
    const at = Math.max(nextAt, now - (burst - 1) * intervalMs);
    nextAt = at + intervalMs;
    if (at > now) await sleep(at - now);
  };
}
