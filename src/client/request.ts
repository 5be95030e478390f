/** Finds the request of one step, with no worker. */
import { z } from 'zod';
import { check } from '../agent/definition';
import { MAX_BYTES } from '../protocol';
import { readHistory, readStart } from './history/read';
import { type MissingRequest, RequestReader, type StepRequest } from './history/request-reader';
import { earlierMessages } from './threads/state';
import { ignoreNotFound, type Server } from './transport/server';

const stepNumber = z.int({ error: 'expected a whole number' }).min(1, 'steps are counted from 1');

/** History does not hold the request of this step. */
export class RequestNotFoundError extends Error {
  override name = 'RequestNotFoundError';

  constructor(
    readonly code: MissingRequest,
    message: string,
  ) {
    super(message);
  }
}

export async function requestOf(server: Server, id: string, step: number): Promise<StepRequest> {
  check('step of request', stepNumber, step);
  const missing = (code: MissingRequest, lastStep = 0) =>
    new RequestNotFoundError(code, `Step ${step} of run ${JSON.stringify(id)} ${whyMissing(code, lastStep)}`);
  const executionId = await executionWith(server, id, step);
  if (!executionId) throw missing('expired');

  const reader = new RequestReader(step);
  for await (const entry of readHistory(server, { id, executionId }, {})) {
    const found = reader.read(entry);
    if (typeof found === 'string') throw missing(found);
    if (!found) continue;
    if (!('earlier' in found)) return found;
    const earlier = await earlierMessages(server, found.earlier);
    if (!earlier) throw missing('expired');
    return found.after(earlier);
  }
  throw missing(reader.lastStep < step ? 'no_such_step' : 'no_reply', reader.lastStep);
}

/** The newest execution that began before `step`. Undefined if retention has removed it. */
async function executionWith(server: Server, id: string, step: number): Promise<string | undefined> {
  let executionId: string | undefined = (await server.describe({ id })).executionId;
  while (executionId) {
    const start: Awaited<ReturnType<typeof readStart>> | undefined = await readStart(server, { id, executionId }).catch(
      ignoreNotFound,
    );
    if (start && (start.checkpoint?.state.step ?? 0) < step) break;
    executionId = start?.previous;
  }
  return executionId;
}

function whyMissing(code: MissingRequest, lastStep: number): string {
  switch (code) {
    case 'no_such_step':
      return `does not exist. ${lastStep > 0 ? `The last step is ${lastStep}.` : 'The run has not called a model.'}`;
    case 'no_reply':
      return 'has no reply from a model, and a request is stored with its reply.';
    case 'not_made':
      return "made no request: the agent's code failed before it.";
    case 'not_stored':
      return 'cannot be shown: the run had a worker of Holdfast 0.1, which stored too little of its requests.';
    case 'too_large':
      return `cannot be shown: it added more than ${MAX_BYTES.withRequest} bytes at once, which were not stored.`;
    case 'expired':
      return "is in a part of its history, or of its thread's, that has passed the namespace's retention or was deleted.";
  }
}
