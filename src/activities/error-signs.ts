/** How Node, fetch, gRPC and the usual SDKs and database drivers say what happened to a request. */
import { ToolError } from '../agent/errors';
import type { ToolErrorKind } from '../protocol';

/**
 * After `timeout`, `dropped` or `garbled` the request may have been acted on. `dropped` is otherwise like `transient`,
 * and `garbled` like `failed`. Any other sign says that the request was refused or never left.
 */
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
  response?: Link;
  /** AWS */
  $metadata?: { httpStatusCode?: unknown };
  /** gRPC */
  details?: unknown;
  /** mysql2 */
  sqlState?: unknown;
  /** Prisma */
  errorCode?: unknown;
  meta?: { code?: unknown; driverAdapterError?: { cause?: { originalCode?: unknown } } };
  /** node:child_process */
  killed?: unknown;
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

const FILE_CODES: Table = {
  not_found: ['ENOENT', 'ENOTDIR'],
  permission_denied: ['EACCES', 'EPERM', 'EROFS'],
  invalid_arguments: ['EISDIR', 'ENAMETOOLONG'],
  transient: ['EAGAIN', 'EBUSY', 'EMFILE'],
};

const CODES = {
  node: {
    transient: ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN'],
    dropped: [/^E(CONNRESET|CONNABORTED|PIPE|(HOST|NET)(UNREACH|DOWN)|NETRESET)$/, 'ERR_STREAM_PREMATURE_CLOSE'],
    timeout: ['ETIMEDOUT', 'ESOCKETTIMEDOUT', 'ABORT_ERR'],
    garbled: [/^HPE_/, 'Z_BUF_ERROR'],
  },
  tls: { failed: [/(^|_)CERT(_|$)/, 'UNABLE_TO_VERIFY_LEAF_SIGNATURE', 'ERR_SSL_WRONG_VERSION_NUMBER'] },
  http2: {
    dropped: [/^ERR_HTTP2_(ERROR|(STREAM|SESSION)_ERROR|STREAM_CANCEL|GOAWAY_SESSION|INVALID_(STREAM|SESSION))$/],
  },
  undici: {
    transient: ['UND_ERR_CONNECT_TIMEOUT'],
    dropped: [/^UND_ERR_(SOCKET|CLOSED|DESTROYED|INFO|RES_CONTENT_LENGTH_MISMATCH)$/],
    timeout: [/^UND_ERR_(HEADERS_TIMEOUT|BODY_TIMEOUT|ABORT|ABORTED)$/],
    garbled: [/^UND_ERR_(HEADERS_OVERFLOW|RES_EXCEEDED_MAX_SIZE)$/],
    failed: ['UND_ERR_INVALID_ARG'],
  },
  axios: { timeout: ['ERR_CANCELED'], garbled: ['ERR_BAD_RESPONSE'] },
  postgres: { transient: ['CONNECT_TIMEOUT'], dropped: [/^CONNECTION_(CLOSED|DESTROYED|ENDED)$/] },
  mysql2: {
    transient: ['ER_CON_COUNT_ERROR', 'ER_LOCK_DEADLOCK', 'ER_LOCK_WAIT_TIMEOUT'],
    dropped: ['PROTOCOL_CONNECTION_LOST', 'ER_SERVER_SHUTDOWN', /^ER_NET_(READ|WRITE|ERROR)/],
    timeout: ['PROTOCOL_SEQUENCE_TIMEOUT', 'ER_QUERY_TIMEOUT', 'ER_QUERY_INTERRUPTED'],
    garbled: ['ER_ERROR_DURING_COMMIT'],
  },
  mssql: {
    transient: ['ENOTOPEN', 'ECONNCLOSED'],
    permission_denied: ['ELOGIN'],
    dropped: ['ECLOSE'],
    timeout: ['ETIMEOUT', 'ECANCEL'],
  },
  prisma: {
    transient: ['P1001', 'P2024', 'P2034', 'P2037'],
    dropped: ['P1017'],
    timeout: ['P1002', 'P1008', 'P2028'],
    failed: ['P2002', 'P2003', 'P2025'],
  },
} satisfies Record<string, Table>;

const SQL_STATES: Table = {
  transient: ['08001', '08004', '40001', '40P01', '53300', '55P03', '57P03'],
  dropped: [/^08\w{3}$/, '40003', '57P01', '57P02'],
  timeout: ['57014'],
  failed: [/^(22|23|42)\w{3}$/],
};

const GRPC_CODES: Table = {
  invalid_arguments: [3, 11],
  not_found: [5],
  permission_denied: [7, 16],
  rate_limited: [8],
  transient: [10],
  failed: [6, 9, 12],
  dropped: [2, 13, 14],
  timeout: [1, 4],
  garbled: [15],
};

/** The client gives some codes itself: before it has sent anything, or when it cannot take the answer. */
const GRPC_DETAILS: Table = {
  transient: [/^14 (No connection established|Name resolution failed)/],
  dropped: [/^8 Bandwidth exhausted/],
  garbled: [/^8 Received message/],
};

const MONGO_CODES: Table = {
  transient: [10107, 13435, 13436],
  dropped: [6, 7, 91, 189, 9001, 11600, 11602],
  timeout: [50, 64, 89, 262],
};

/** Names that say more than a status or a cause does. */
const NAMES: Table = {
  // AWS sends most of these with status 400.
  rate_limited: [/Throttl(ed|ing)(Exception)?$/, 'ProvisionedThroughputExceededException', 'RequestLimitExceeded'],
  // The driver also reports this when it finds no server on which to send a write a second time.
  dropped: ['MongoServerSelectionError'],
  garbled: ['MongoWriteConcernError', 'PrismaClientRustPanicError', 'PrismaClientUnknownRequestError'],
};

/** Of a class, or a code that is as vague. */
const TYPES: Table = {
  timeout: [/(Abort|Timeout\w*)(Error|Exception)$/, 'CancelledFailure'],
  dropped: [
    /(Connection|Network)Error$/,
    /^Mongo(PoolCleared|ClientClosed|ServerClosed)/,
    /^(SocketClosedUnexpectedly|DisconnectsClient|MaxRetriesPerRequest)Error$/,
    // It has no status when the answer was not JSON, such as a gateway's page.
    'StripeAPIError',
    'ESOCKET',
    'ERR_NETWORK',
  ],
};

/** Some libraries throw a bare Error with fixed words. */
const FIXED_MESSAGES: Table = {
  transient: ['timeout exceeded when trying to connect', 'Connection terminated due to connection timeout'],
  dropped: [
    // pg
    /^Connection terminated( unexpectedly)?$/,
    'Client has encountered a connection error and is not queryable',
    // ioredis
    'Connection is closed.',
    // AWS over HTTP/2
    'Unexpected error: http2 request did not get a response',
    /^HTTP\/2 stream is abnormally aborted/,
  ],
  timeout: ['Query read timeout', 'Command timed out', /^Socket timeout\. Expecting data/],
};

/** What V8 says of JSON that ends early. */
const CUT_JSON = /^(Unexpected end of|Unterminated|Expected (',' or|':' after|double-quoted)).* JSON/;

export const statusOf = ({ status, statusCode, response, $metadata }: Link): number | undefined =>
  [status, statusCode, response?.status, response?.statusCode, $metadata?.httpStatusCode].find(
    (each): each is number => typeof each === 'number' && each >= 400 && each < 600,
  );

function byStatus(link: Link): Sign | undefined {
  const status = statusOf(link);
  if (status === undefined) return undefined;
  return lookUp(HTTP_STATUSES, status) ?? (status >= 500 ? 'dropped' : 'failed');
}

function byNumber(link: Link): Sign | undefined {
  if (String(link.name).startsWith('Mongo')) return lookUp(MONGO_CODES, link.code);
  if (!('details' in link || 'metadata' in link)) return undefined;
  return lookUp(GRPC_DETAILS, `${String(link.code)} ${String(link.details)}`) ?? lookUp(GRPC_CODES, link.code);
}

const byCode = ({ code, errorCode, sqlState, meta }: Link): Sign | undefined =>
  [FILE_CODES, ...Object.values(CODES)].map((table) => lookUp(table, code ?? errorCode)).find(Boolean) ??
  lookUp(SQL_STATES, sqlState ?? meta?.code ?? meta?.driverAdapterError?.cause?.originalCode ?? code);

/** What an error states. */
export const statedSign = (link: Link): Sign | undefined =>
  link instanceof ToolError
    ? link.kind
    : (lookUp(NAMES, link.name) ?? byStatus(link) ?? byNumber(link) ?? byCode(link));

/** The service took the request, and its answer could not be used. */
const isUnreadAnswer = (link: Link): boolean =>
  link instanceof Response ||
  link.$metadata?.httpStatusCode !== undefined ||
  (link.name === 'SyntaxError' && (CUT_JSON.test(String(link.message)) || /\bundici\b/.test(String(link.stack))));

/** What an error only suggests. SDKs wrap failures in classes such as `APIConnectionError`, at times with no cause. */
export function suggestedSign(link: Link): Sign | undefined {
  if (link.killed === true) return 'timeout';
  const isOfFetch = link.name === 'TypeError' && (link.message === 'fetch failed' || link.message === 'terminated');
  return (
    [link.name, link.constructor?.name, link.code].map((each) => lookUp(TYPES, each)).find(Boolean) ??
    lookUp(FIXED_MESSAGES, link.message) ??
    (isOfFetch || isUnreadAnswer(link) ? 'garbled' : undefined)
  );
}

/** A tool can meet a file's error at any point of its work, also after its request was taken. */
export const isOfFile = ({ code }: Link): boolean => lookUp(FILE_CODES, code) !== undefined;
