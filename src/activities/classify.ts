/** Which failure is this? Decided by type, code and status, never by the words of a message. */
import { ToolError } from '../agent/errors';
import { retryAfterMs } from '../agent/retry';
import { MAX_BYTES, type ToolErrorKind } from '../protocol';
import { clipBytes } from '../text';
import { resultText } from './tool/result';

export interface Classified {
  kind: ToolErrorKind;
  message: string;
  hint?: string;
  retryAfterMs?: number;
  /** The request may have arrived, and no answer did. */
  uncertain: boolean;
}

/** `dropped` is a transient failure after which a write's outcome is unknown, as it is after a timeout. */
type Class = ToolErrorKind | 'dropped';

const CODES: Partial<Record<Class, string[]>> = {
  not_found: ['ENOENT', 'ENOTDIR'],
  permission_denied: ['EACCES', 'EPERM', 'EROFS'],
  invalid_arguments: ['EISDIR', 'ENAMETOOLONG'],
  transient: ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT', 'EAGAIN', 'EBUSY', 'EMFILE'],
  dropped: ['ECONNRESET', 'ECONNABORTED', 'EPIPE', 'EHOSTUNREACH', 'ENETUNREACH', 'UND_ERR_SOCKET', 'UND_ERR_CLOSED'],
  timeout: ['ETIMEDOUT', 'ESOCKETTIMEDOUT', 'UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT', 'ABORT_ERR'],
};

const STATUSES: Partial<Record<Class, number[]>> = {
  invalid_arguments: [400, 422],
  permission_denied: [401, 403],
  not_found: [404, 410],
  timeout: [408, 504],
  rate_limited: [429],
};

/** The fields in which errors of Node, fetch and the usual SDKs say what happened. */
interface Link {
  name?: unknown;
  message?: unknown;
  code?: unknown;
  cause?: unknown;
  errors?: unknown[];
  status?: unknown;
  statusCode?: unknown;
  headers?: unknown;
  response?: Link;
  $metadata?: { httpStatusCode?: unknown };
}

function chainOf(error: unknown): Link[] {
  const chain: Link[] = [];
  for (let link = error; typeof link === 'object' && link && !chain.includes(link) && chain.length < 10;) {
    chain.push(link);
    link = (link as Link).cause ?? (link as Link).errors?.[0];
  }
  return chain;
}

const statusOf = ({ status, statusCode, response, $metadata }: Link): number | undefined =>
  [status, statusCode, response?.status, response?.statusCode, $metadata?.httpStatusCode].find(
    (each): each is number => typeof each === 'number' && each >= 400 && each < 600,
  );

const lookUp = (table: Partial<Record<Class, unknown[]>>, value: unknown) =>
  (Object.keys(table) as Class[]).find((each) => table[each]!.includes(value));

function byCode(link: Link): Class | undefined {
  if (link instanceof ToolError) return link.kind;
  const status = statusOf(link);
  if (status === undefined) return lookUp(CODES, link.code);
  return lookUp(STATUSES, status) ?? (status >= 500 ? 'transient' : 'failed');
}

/** SDKs wrap network failures in classes such as `APIConnectionError`, at times with no cause. */
function byType(link: Link): Class | undefined {
  const names = `${String(link.name)} ${link.constructor?.name}`;
  if (/(Abort|Timeout)(Error|Exception)\b|CancelledFailure/.test(names)) return 'timeout';
  return /ConnectionError\b/.test(names) ? 'dropped' : undefined;
}

export function classify(error: unknown): Classified {
  const chain = chainOf(error);
  const coded = chain.flatMap((link) => byCode(link) ?? []);
  // A type says less than the code of its cause: an APIConnectionError may never have connected.
  const deepest = chain.findLastIndex(byCode);
  const classes = [...coded, ...chain.slice(deepest + 1).flatMap((link) => byType(link) ?? [])];
  const [first = 'failed'] = classes;
  const own = chain.find((link) => link instanceof ToolError);
  const waits = chain.map(({ headers, response }) => retryAfterMs(headers ?? response?.headers));
  return {
    kind: first === 'dropped' ? 'transient' : first,
    message: errorText(error),
    hint: own?.hint && clipBytes(String(own.hint), MAX_BYTES.error / 4, ''),
    retryAfterMs: own?.retryAfterMs ?? waits.find((wait) => wait !== undefined),
    uncertain: classes.includes('dropped') || classes.includes('timeout'),
  };
}

/** Whether the same request may work later, as it may after a refused connection, a 503, a 429 or a timeout. */
export const isPassing = (error: unknown): boolean =>
  ['transient', 'rate_limited', 'timeout'].includes(classify(error).kind);

/** The messages of an error and its causes, with no stack trace. A ToolError's own message is all that is meant. */
export function errorText(error: unknown, maxBytes: number = MAX_BYTES.error): string {
  const links = error instanceof ToolError ? [error] : chainOf(error);
  const parts = links.map((link) => {
    const status = statusOf(link);
    return typeof link.message === 'string' ? link.message : status ? `HTTP ${status}` : '';
  });
  const fresh = parts.filter((part, index) => part && !parts.slice(0, index).some((outer) => outer.includes(part)));
  const text = fresh.join(': ') || (error instanceof Error ? error.name : resultText(error));
  const withoutStack = text.slice(0, maxBytes * 4).replace(/\n[ \t]+at .*(:\d+\)?|\))(?=\r?\n|$)/g, '');
  return clipBytes(withoutStack, maxBytes, '[The message was cut.]').toWellFormed();
}

/** The first line of an error's stack that is in no package, as `agents.ts:12`. A ToolError is no bug, and has none. */
export function placeOf(error: unknown): string | undefined {
  if (error instanceof ToolError) return undefined;
  const frames = String((error as Error | undefined)?.stack).split('\n');
  const own = frames.find((frame) => /^ +at .*:\d+:\d+/.test(frame) && !/node:|node_modules/.test(frame));
  return own?.slice(-200).match(/([^/\\]+:\d+):\d+\)?$/)?.[1];
}
