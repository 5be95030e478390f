import { ToolError } from '../../agent/errors';
import type { ToolErrorKind } from '../../protocol';
import { BadHeaders, type HeaderValues, partsOf } from './headers';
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

/** The server did not list its tools, and may do so later. */
export class ServerDown extends Error {}

/** Codes that turn a request away before a tool runs, and the SDKs' code for a timeout. */
const JSON_RPC_KINDS: Record<number, ToolErrorKind> = {
  [-32700]: 'failed',
  [-32600]: 'failed',
  [-32601]: 'failed',
  [-32602]: 'invalid_arguments',
  [-32001]: 'timeout',
};

/** The official SDK also uses the code for invalid arguments when a tool has run and its result is invalid. */
const INVALID_RESULT = /Output validation error|Invalid (tools\/call|task creation) result|structured content/i;

/** How the official SDKs word a call that they did not hand to its tool. */
const INVALID_INPUT = /^(MCP error -32602: )?(Input validation error|Invalid arguments for tool)\b/;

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

/** Only the status of the request itself proves that it did not run. A tool's error may speak of a 401 after it has acted. */
export const isUnauthorized = (error: unknown): boolean => statusOf(error) === 401;

/** The protocol asks for 404. Many servers answer 400, which counts only if it says why. */
export const rejectsSession = (error: unknown): boolean =>
  statusOf(error) === 404 ||
  (statusOf(error) === 400 && /session|not initialized|protocol version/i.test((error as Failure).message));

/** The kind of a failure that came before the tool ran. Undefined when the call may have run. */
export function kindOf(error: unknown): ToolErrorKind | undefined {
  if (error instanceof Refusal) return INVALID_RESULT.test(error.message) ? undefined : JSON_RPC_KINDS[error.code];
  if (error instanceof SessionLost) return 'transient';
  if (error instanceof BadHeaders) return 'failed';
  if (error instanceof ToolError) return error.kind;
  const { status, cause } = error as Failure;
  return NEVER_CONNECTED.includes(String(cause?.code)) ? 'transient' : HTTP_KINDS[Number(status)];
}

/** A command that cannot be started, a header that cannot be sent, or a refused token or request. Waiting mends none. */
export function isMisconfigured(error: unknown): boolean {
  const { name, cause, syscall } = error as NodeJS.ErrnoException;
  // `fetch` gives a cause with every failure of the network.
  if (syscall?.startsWith('spawn') || (name === 'TypeError' && !cause)) return true;
  return ['permission_denied', 'invalid_arguments', 'failed'].includes(kindOf(error) ?? '');
}

export function explain(error: unknown): string {
  const { message, status, cause } = error as Failure;
  return [status && `HTTP ${status}`, message, cause?.message || cause?.code].filter(Boolean).join(': ');
}

/** With no kind, the error is a dropped connection, which leaves the outcome of a write unknown. */
export const failure = (kind: ToolErrorKind | undefined, message: string): Error =>
  kind ? new ToolError(kind, message) : Object.assign(new Error(message), { code: 'ECONNRESET' });

/** Servers report whatever their tool throws as an error result, also after it has acted. So that proves no failure. */
export const reportedError = (text: string): Error =>
  INVALID_INPUT.test(text) ? new ToolError('invalid_arguments', text) : new Error(text);

/** What the server was given, and may echo in its errors. */
export function secretsOf({ env, url }: CheckedOptions, sent: HeaderValues[]): string[] {
  const credentials = sent.flatMap((headers) => Object.values(headers)).flatMap(partsOf);
  return [...Object.values(env ?? {}), ...credentials, ...(url?.searchParams.values() ?? [])];
}
