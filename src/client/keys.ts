/** Reads and frees a tool's key. Both take a worker that serves keys. */
import { WorkflowNotFoundError } from '@temporalio/client';
import { z } from 'zod';
import { options } from '../agent/definition';
import { labels, runInput } from '../agent/run-options';
import { hashOf, keyId } from '../agent/shared-ids';
import {
  type FreeAnswer,
  type FreeRequest,
  type KeyRecords,
  labelHashes,
  type Labels,
  QUERIES,
  threadKeyId,
  UPDATES,
} from '../protocol';
import { isOpen } from './listing';
import { query } from './transport/query';
import { type Execution, ignoreNotFound, type Server } from './transport/server';

export interface KeyOptions {
  /** Only the actions of runs that have these labels. */
  labels?: Labels;
  /** For a key whose `keyScope` is `thread`. */
  thread?: string;
}

export interface FreeKeyOptions extends KeyOptions {
  /** Who frees it. The key keeps this, with the reason and the time. */
  by: string;
  reason?: string;
}

export const keyOptions = options({ labels: labels.optional(), thread: runInput.shape.thread });
export const freeKeyOptions = options({
  ...keyOptions.shape,
  by: z.string().regex(/\S/, 'expected a name').max(200),
  reason: z.string().max(500).optional(),
});

export type KeyErrorCode = Extract<FreeAnswer, { type: 'refused' }>['because'] | 'no_worker';

const WHY: Record<KeyErrorCode, string> = {
  not_found: 'it remembers no action. Check the tool, the key, and any labels or thread.',
  ambiguous: 'runs with different labels have used it. Name the labels whose action you mean.',
  in_flight: 'a call with this key is under way.',
  unknown_outcome: 'it has an unknown outcome. Settle that first.',
  no_worker: 'no worker answered for it. Start a worker whose agents use keys.',
};

/** A key could not be read or freed, and nothing was changed. */
export class KeyError extends Error {
  override name = 'KeyError';

  constructor(
    readonly code: KeyErrorCode,
    what: string,
  ) {
    super(`${what}: ${WHY[code]}`);
  }
}

/** Temporal keeps an update for as long as there is no worker. The key refuses one that it reads later than this. */
export const UPDATE_MS = 60_000;

/** Undefined if the key is not running. */
export function updateKey<Request extends { deadline: number }, Answer>(
  server: Server,
  { id, executionId }: Execution,
  name: string,
  request: Omit<Request, 'deadline'>,
): Promise<Answer | undefined> {
  const handle = server.temporal.workflow.getHandle(id, executionId);
  const args: [unknown] = [{ ...request, deadline: Date.now() + UPDATE_MS }];
  return server
    .call(() => handle.executeUpdate<Answer, [unknown]>(name, { args }))
    .catch((error: unknown) => {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    });
}

function idOf(tool: string, key: string, thread?: string): string {
  return thread === undefined ? keyId(tool, key) : threadKeyId(keyId(tool, key), hashOf(thread));
}

export async function readKey(server: Server, tool: string, key: string, which: KeyOptions): Promise<KeyRecords> {
  const id = idOf(tool, key, which.thread);
  const info = (await server.describeWorkflow({ id }).catch(ignoreNotFound))?.workflowExecutionInfo;
  if (!info || !isOpen(info)) return { done: [], unknownOutcomes: [], freed: [] };
  return query<KeyRecords>(server, { id }, QUERIES.records, {
    args: [labelHashes(which.labels)],
    noWorker: () => new KeyError('no_worker', `The key ${JSON.stringify(key)} of ${tool} cannot be read`),
  });
}

export async function freeKey(server: Server, tool: string, key: string, given: FreeKeyOptions): Promise<KeyRecords> {
  const { thread, by, reason } = given;
  const refusal = (code: KeyErrorCode) => new KeyError(code, `The key ${JSON.stringify(key)} of ${tool} was not freed`);
  // This also shows that a worker answers.
  await readKey(server, tool, key, given);
  const request = { labels: labelHashes(given.labels), by, reason };
  const answer = await updateKey<FreeRequest, FreeAnswer>(
    server,
    { id: idOf(tool, key, thread) },
    UPDATES.free,
    request,
  );
  if (!answer) throw refusal('not_found');
  if (answer.type === 'refused') throw refusal(answer.because);
  return answer.records;
}
