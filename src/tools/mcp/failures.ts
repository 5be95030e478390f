import { ToolError } from '../../agent/errors';
import type { ToolErrorKind } from '../../protocol';
import type { CheckedOptions } from './options';

/** The server itself answered with a JSON-RPC error. */
export class Refusal extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

/** The server turned a request away because it no longer knows the session. So the request did not run. */
export class SessionLost extends Error {}

const JSON_RPC_KINDS: Record<number, ToolErrorKind> = { [-32602]: 'invalid_arguments', [-32001]: 'timeout' };

/** Statuses that turn a request away before a tool runs. */
const HTTP_KINDS: Record<number, ToolErrorKind> = {
  400: 'transient',
  401: 'permission_denied',
  403: 'permission_denied',
  404: 'transient',
  413: 'invalid_arguments',
  429: 'rate_limited',
};

const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

type Failure = Error & { code?: number | string; status?: number; cause?: Failure };

export const statusOf = (error: unknown): number | undefined => (error as Failure).status;

/** The protocol asks for 404. Many servers answer 400, which counts only if it says why. */
export const rejectsSession = (error: unknown): boolean =>
  statusOf(error) === 404 ||
  (statusOf(error) === 400 && /session|not initialized|protocol version/i.test((error as Failure).message));

/** The kind of a failure that the server stated or that came before sending. Undefined when the call may have run. */
export function kindOf(error: unknown): ToolErrorKind | undefined {
  if (error instanceof Refusal) return JSON_RPC_KINDS[error.code] ?? 'failed';
  if (error instanceof SessionLost) return 'transient';
  const { status, cause } = error as Failure;
  return NEVER_CONNECTED.includes(String(cause?.code)) ? 'transient' : HTTP_KINDS[Number(status)];
}

export function explain(error: unknown): string {
  const { message, status, cause } = error as Failure;
  return [status && `HTTP ${status}`, message, cause?.message || cause?.code].filter(Boolean).join(': ');
}

/** With no kind, the error is a dropped connection, which leaves the outcome of a write unknown. */
export const failure = (kind: ToolErrorKind | undefined, message: string): Error =>
  kind ? new ToolError(kind, message) : Object.assign(new Error(message), { code: 'ECONNRESET' });

/** Servers echo credentials in their errors, at times without the "Bearer". A value such as "1" is no secret. */
export function redact(text: string, { env, headers, url }: CheckedOptions): string {
  const credentials = Object.values(headers ?? {}).flatMap((value) => [value, value.trim().replace(/^\S+ +/, '')]);
  return [...Object.values(env ?? {}), ...credentials, ...(url?.searchParams.values() ?? [])]
    .map((secret) => secret.trim())
    .filter((secret) => secret.length >= 4)
    .sort((a, b) => b.length - a.length)
    .reduce((result, secret) => result.replaceAll(secret, '[hidden]'), text);
}
