import { ToolError } from '../../agent/errors';
import type { ToolErrorKind } from '../../protocol';
import { Refusal } from './connection';
import type { CheckedOptions } from './options';

const JSON_RPC_KINDS: Record<number, ToolErrorKind> = { [-32602]: 'invalid_arguments', [-32001]: 'timeout' };

/** Statuses that turn a request away before a tool runs. Servers answer 400 or 404 for a session that they lost. */
const HTTP_KINDS: Record<number, ToolErrorKind> = {
  400: 'transient',
  401: 'permission_denied',
  403: 'permission_denied',
  404: 'transient',
  413: 'invalid_arguments',
  429: 'rate_limited',
};

const NEVER_CONNECTED = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT'];

type Failure = Error & { code?: number | string; cause?: Failure };

/** The kind of a failure that the server stated or that came before sending. Undefined when the call may have run. */
export function kindOf(error: unknown): ToolErrorKind | undefined {
  if (error instanceof Refusal) return JSON_RPC_KINDS[error.code] ?? 'failed';
  const { code, cause } = error as Failure;
  return NEVER_CONNECTED.includes(String(cause?.code)) ? 'transient' : HTTP_KINDS[Number(code)];
}

export function explain(error: unknown): string {
  const { message, code, cause } = error as Failure;
  const status = Number(code) >= 100 && !(error instanceof Refusal) ? `HTTP ${code}` : undefined;
  return [status, message, cause?.message || cause?.code].filter(Boolean).join(': ');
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
