/** The kind of an error, which chooses the model's hint and whether a call is retried. Proof is in refusals.ts. */
import { ToolError } from '../agent/errors';
import type { ToolErrorKind } from '../protocol';

/** `dropped` is like `transient`, and `garbled` like `failed`. With `timeout`, they say that an answer was lost. */
export type Sign = ToolErrorKind | 'dropped' | 'garbled';

/** One error of a chain of causes. */
export interface Link {
  name?: unknown;
  message?: unknown;
  stack?: unknown;
  code?: unknown;
  status?: unknown;
  statusCode?: unknown;
  headers?: unknown;
  redirected?: unknown;
  response?: Link;
  /** got and axios */
  request?: {
    retryCount?: unknown;
    redirectUrls?: unknown[];
    _redirectCount?: unknown;
    _redirectable?: Link['request'];
  };
  /** AggregateError */
  errors?: unknown;
  /** AWS */
  $metadata?: { httpStatusCode?: unknown; attempts?: unknown };
  /** mysql2 */
  sqlState?: unknown;
  /** Prisma */
  errorCode?: unknown;
}

/** The first row that has the value, or a pattern that fits it, gives the sign. */
type Table = Partial<Record<Sign, (string | number | RegExp)[]>>;

function lookUp(table: Table, value: unknown): Sign | undefined {
  const fits = (each: unknown) =>
    each instanceof RegExp ? typeof value === 'string' && each.test(value) : each === value;
  return (Object.keys(table) as Sign[]).find((sign) => table[sign]!.some(fits));
}

const HTTP_STATUSES: Table = {
  invalid_arguments: [400, 422],
  permission_denied: [401, 403],
  not_found: [404, 410],
  timeout: [408, 499, 504],
  rate_limited: [429],
  failed: [501],
};

/** Of Node, and of the usual HTTP clients and database drivers. */
const CODES: Table = {
  not_found: ['ENOENT', 'ENOTDIR'],
  permission_denied: ['EACCES', 'EPERM', 'EROFS'],
  invalid_arguments: ['EISDIR', 'ENAMETOOLONG'],
  transient: [
    /^E(CONNREFUSED|NOTFOUND|AI_AGAIN|AGAIN|BUSY|MFILE)$/,
    /CONNECT_TIMEOUT$/,
    /^ER_(CON_COUNT|LOCK_)/,
    /^P(1001|2024|2034|2037)$/,
  ],
  timeout: [/TIMED?OUT$/, /^(ABORT_ERR|UND_ERR_ABORT(ED)?|ERR_CANCELED)$/, /^P(1002|1008|2028)$/],
  dropped: [
    /^E(CONN(RESET|ABORTED|CLOSED)|PIPE|(HOST|NET)(UNREACH|DOWN)|NETRESET)$/,
    /^ERR_(STREAM_PREMATURE_CLOSE|HTTP2_(ERROR|STREAM_|SESSION_|GOAWAY))/,
    /^UND_ERR_(SOCKET|CLOSED|DESTROYED|INFO|RES_CONTENT_LENGTH_MISMATCH)$/,
    /CONNECTION_(CLOSED|DESTROYED|ENDED|LOST)$/,
    'P1017',
  ],
  failed: [/(^|_)CERT(_|$)/, 'UNABLE_TO_VERIFY_LEAF_SIGNATURE'],
};

const SQL_STATES: Table = {
  transient: ['40001', '40P01', '53300', '55P03', '57P03'],
  dropped: [/^08\w{3}$/, '40003', '57P01', '57P02'],
  timeout: ['57014'],
};

const GRPC_CODES: Table = {
  invalid_arguments: [3, 11],
  not_found: [5],
  permission_denied: [7, 16],
  rate_limited: [8],
  transient: [10],
  dropped: [2, 13, 14],
  timeout: [1, 4],
};

/** Names that say more than a status or a cause does. */
const NAMES: Table = {
  // AWS sends most of these with status 400.
  rate_limited: [/Throttl(ed|ing)(Exception)?$/, 'ProvisionedThroughputExceededException', 'RequestLimitExceeded'],
  // The driver also reports this when it finds no server on which to send a write a second time.
  dropped: ['MongoServerSelectionError'],
};

/** Of a class, of a code that is as vague, or the fixed words of pg, ioredis and fetch. */
const VAGUE: Table = {
  timeout: [/^\w*(Abort|Timeout\w*)(Error|Exception)$/, /^(CancelledFailure|Query read timeout|Command timed out)$/],
  dropped: [
    /^\w*(Connection|Network|SocketClosedUnexpectedly|MaxRetriesPerRequest|StripeAPI)Error$/,
    /^(ESOCKET|ECONNECTION|ERR_NETWORK)$/,
    /^Connection (terminated( unexpectedly| due to connection timeout)?|is closed\.)$/,
  ],
  garbled: ['fetch failed', 'terminated', 'ERR_BAD_RESPONSE', 'Unexpected end of JSON input'],
};

export const statusOf = ({ status, statusCode, response, $metadata }: Link): number | undefined =>
  [status, statusCode, response?.status, response?.statusCode, $metadata?.httpStatusCode].find(
    (each): each is number => typeof each === 'number' && each >= 400 && each < 600,
  );

const grpcCodeOf = (link: Link): number | undefined =>
  typeof link.code === 'number' && 'details' in link && 'metadata' in link ? link.code : undefined;

const sqlStateOf = ({ sqlState, code }: Link): string | undefined =>
  [sqlState, code].find((each) => typeof each === 'string');

function byStatus(link: Link): Sign | undefined {
  const status = statusOf(link);
  if (status === undefined) return undefined;
  return lookUp(HTTP_STATUSES, status) ?? (status >= 500 ? 'dropped' : 'failed');
}

/** What an error states. */
export const statedSign = (link: Link): Sign | undefined =>
  link instanceof ToolError
    ? link.kind
    : (lookUp(NAMES, link.name) ??
      byStatus(link) ??
      lookUp(GRPC_CODES, grpcCodeOf(link)) ??
      lookUp(CODES, link.code ?? link.errorCode) ??
      lookUp(SQL_STATES, sqlStateOf(link)));

/** What an error only suggests. SDKs wrap failures in classes such as `APIConnectionError`, at times with no cause. */
export function suggestedSign(link: Link): Sign | undefined {
  // A child process that was killed, as at its timeout.
  if ('killed' in link && link.killed === true) return 'timeout';
  return [link.name, link.constructor?.name, link.code, link.message].map((each) => lookUp(VAGUE, each)).find(Boolean);
}
