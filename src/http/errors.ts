/** Turns what went wrong into a status and a stable code. What is not known here stays on the server. */
import {
  BlobError,
  DecisionError,
  DefinitionError,
  FileError,
  PauseError,
  RequestNotFoundError,
  RetryError,
  RunNotFoundError,
  SendError,
  SettleError,
  ThreadBusyError,
  ThreadLabelsError,
  UndoError,
} from '../client';
import { scrub } from '../secrets';
import type { ErrorBody } from './types';

export const STATUS_OF = {
  invalid_request: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  not_pending: 409,
  not_allowed: 409,
  already_approved: 409,
  already_settled: 409,
  ended: 409,
  thread_busy: 409,
  thread_labels: 409,
  open: 409,
  completed: 409,
  terminated: 409,
  sub_agent: 409,
  thread_moved_on: 409,
  unreadable: 409,
  too_large: 413,
  unsupported_media_type: 415,
  invalid_edit: 422,
  key_reused: 422,
  backlog: 429,
  too_many_streams: 429,
  too_many_pauses: 429,
  internal: 500,
  no_worker: 503,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof STATUS_OF;

const MAX_MESSAGE = 4_000;

/** A message can quote a body of any size. More is scrubbed than is kept, so that the cut leaves no half of a secret. */
export const shortened = (message: string): string => scrub(message.slice(0, 2 * MAX_MESSAGE)).slice(0, MAX_MESSAGE);

export class HttpError extends Error {
  override name = 'HttpError';

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details?: Omit<ErrorBody['error'], 'code' | 'message'>,
  ) {
    super(shortened(message));
  }

  get body(): ErrorBody {
    return { error: { code: this.code, message: this.message, ...this.details } };
  }

  toResponse(): Response {
    return Response.json(this.body, { status: STATUS_OF[this.code] });
  }
}

/** The same words whether it is missing or another tenant's. */
export const notFound = (what: string) => new HttpError('not_found', `There is no such ${what}.`);

export const noSuchPause = () => new HttpError('not_found', 'There is no such pause. It may have been lifted already.');

/** gRPC's DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED and UNAVAILABLE, a blob store's, and that of a wait for a worker. */
const OUTAGE: unknown[] = [4, 8, 14, 'unavailable', DOMException.TIMEOUT_ERR];
const isOutage = (error: unknown): boolean =>
  error instanceof Error && (OUTAGE.includes((error as { code?: unknown }).code) || isOutage(error.cause));

export function toHttpError(error: unknown, report: (error: unknown) => void): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof RunNotFoundError) return notFound('run');
  if (error instanceof RequestNotFoundError) return new HttpError('not_found', error.message);
  if (error instanceof DefinitionError) return new HttpError('invalid_request', error.message);
  if (error instanceof FileError)
    return new HttpError(error.code === 'invalid' ? 'invalid_request' : 'too_large', error.message);
  if (error instanceof ThreadBusyError) return new HttpError('thread_busy', 'The thread has an open run.');
  if (error instanceof ThreadLabelsError) return new HttpError('thread_labels', 'The thread belongs to other labels.');
  // The message of `not_paused` lists every tenant's pauses.
  if (error instanceof PauseError)
    return error.code === 'not_paused' ? noSuchPause() : new HttpError('too_many_pauses', error.message);
  if (isRefusal(error)) {
    const { code, message } = error;
    if (code === 'malformed') return new HttpError('invalid_request', message);
    if (code === 'unauthorized') return new HttpError('forbidden', message);
    return new HttpError(code, message, error instanceof SettleError ? { settlement: error.settlement } : {});
  }
  report(error);
  if (error instanceof BlobError && error.code === 'missing') return notFound('file');
  return isOutage(error)
    ? new HttpError('unavailable', 'Temporal, a worker or the blob store did not answer. Send the request again.')
    : new HttpError('internal', "Something went wrong. The server's log has the cause.");
}

const isRefusal = (error: unknown): error is DecisionError | SendError | SettleError | RetryError | UndoError =>
  [DecisionError, SendError, SettleError, RetryError, UndoError].some((type) => error instanceof type);

/** For a run that may not exist, or that retention may remove after it was listed. */
export function ignoreMissing(error: unknown): undefined {
  if (!(error instanceof RunNotFoundError)) throw error;
}
