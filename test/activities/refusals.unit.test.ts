// What each library's error says of a write. The shapes are those that the libraries throw.
import { once } from 'node:events';
import * as http from 'node:http';
import * as http2 from 'node:http2';
import * as grpc from '@grpc/grpc-js';
import { ToolError } from '../../src';
import { evidenceOf, isPassing } from '../../src/activities/classify';

const outcomeOf = (error) => (evidenceOf(error) === 'refused' ? 'refused' : 'unknown');

const error = (fields) => Object.assign(new Error('It broke.'), fields);
const ofClass = (name, fields) => Object.assign(new { [name]: class extends Error {} }[name]('It broke.'), fields);

const SHAPES = {
  unknown: {
    // An earlier statement of the call may have committed.
    'pg: a duplicate': error({ code: '23505' }),
    'pg: a deadlock': error({ code: '40P01' }),
    'mysql2: a duplicate': error({ code: 'ER_DUP_ENTRY', sqlState: '23000' }),
    'pg: a null in a required column': error({ code: '23502' }),
    'pg: a lost connection': new Error('Connection terminated unexpectedly'),
    'pg: query_timeout': new Error('Query read timeout'),
    'pg: a server that shuts down': error({ code: '57P01' }),
    'pg: a lost connection, through TypeORM': error({ driverError: error({ code: '08006' }) }),
    'mysql2: a lost connection': error({ code: 'PROTOCOL_CONNECTION_LOST' }),
    'mysql2: a timeout': error({ code: 'PROTOCOL_SEQUENCE_TIMEOUT' }),
    'mongodb: a lost connection': error({ name: 'MongoNetworkError' }),
    'mongodb: a timeout': error({ name: 'MongoNetworkTimeoutError' }),
    'mongodb: a write concern': error({ name: 'MongoWriteConcernError', code: 100 }),
    'mongodb: a primary that steps down': error({ name: 'MongoServerError', code: 189 }),
    'ioredis: a lost connection': new Error('Connection is closed.'),
    'ioredis: a timeout': new Error('Command timed out'),
    'redis: a lost connection': ofClass('SocketClosedUnexpectedlyError'),
    'redis: a timeout': ofClass('CommandTimeoutDuringMaintenanceError'),
    'Prisma: a lost connection': error({ code: 'P1017' }),
    'Prisma: a timeout': error({ code: 'P1008' }),
    "Prisma: its driver's lost connection": error({
      code: 'P2039',
      meta: { driverAdapterError: { cause: { originalCode: '57P01' } } },
    }),
    'mssql: a lost connection': error({ name: 'RequestError', code: 'ESOCKET' }),
    'mssql: a timeout': error({ name: 'RequestError', code: 'ETIMEOUT' }),
    'AWS: a 500': error({ $metadata: { httpStatusCode: 500 } }),
    'AWS: an answer that cannot be read': error({ $metadata: { httpStatusCode: 200 } }),
    'axios: a timeout': error({ code: 'ECONNABORTED' }),
    'axios: a body that ends early': error({ code: 'ERR_BAD_RESPONSE', response: { status: 200 } }),
    'got: a 502': error({ code: 'ERR_NON_2XX_3XX_RESPONSE', response: { statusCode: 502 } }),
    'undici: a lost connection': error({ code: 'UND_ERR_SOCKET' }),
    'Stripe: a lost connection': ofClass('StripeConnectionError'),
    "Stripe: a gateway's page": ofClass('StripeAPIError'),
    'nodemailer: a lost connection': error({ code: 'ECONNECTION' }),
    'AWS: a refusal of its second attempt': error({ $metadata: { httpStatusCode: 412, attempts: 2 } }),
    'AWS: no connection for its second attempt': error({ code: 'ECONNREFUSED', $metadata: { attempts: 2 } }),
    'Stripe: a key in use': error({ statusCode: 409, code: 'idempotency_key_in_use' }),
    'got: a refusal of its second attempt': error({ response: { statusCode: 404 }, request: { retryCount: 1 } }),
    'got: a redirect': error({ response: { statusCode: 404 }, request: { redirectUrls: ['/receipt'] } }),
    'axios: a redirect': error({ status: 404, request: { _redirectable: { _redirectCount: 1 } } }),
    'axios: no connection after a redirect': error({ code: 'ECONNREFUSED', request: { _redirectCount: 1 } }),
    'one refusal among several errors': new AggregateError([error({ status: 404 }), new Error('No id.')]),
    'a plain Error': new Error('Payment failed: Bad Gateway'),
    'a bug': new TypeError("Cannot read properties of undefined (reading 'id')"),
    'a missing file': error({ code: 'ENOENT' }),
    'a string': 'No.',
    nothing: undefined,
    'a ToolError of a timeout': new ToolError('timeout', 'No answer.'),
    'a ToolError around a lost connection': new ToolError('failed', 'No.', {
      cause: new Error('Connection terminated'),
    }),
    'a ToolError around a second attempt': new ToolError('failed', 'No.', {
      cause: error({ $metadata: { attempts: 2 } }),
    }),
    'a ToolError around a 502': new ToolError('failed', 'No.', { cause: error({ status: 502 }) }),
  },
  refused: {
    'a ToolError around a duplicate': new ToolError('failed', 'It exists.', { cause: error({ code: '23505' }) }),
    'a ToolError around a deadlock': new ToolError('transient', 'Try again.', { cause: error({ code: '40P01' }) }),
    'AWS: a refusal of its only attempt': error({ $metadata: { httpStatusCode: 412, attempts: 1 } }),
    'a 422 with its reasons': error({ status: 422, errors: [{ field: 'a' }, { field: 'b' }] }),
    'no connection to any address': new AggregateError([
      error({ code: 'ECONNREFUSED' }),
      error({ code: 'ECONNREFUSED' }),
    ]),
    'a ToolError around an error of its own': new ToolError('failed', 'No.', { cause: new Error('Declined.') }),
    'mssql: no server': error({
      name: 'ConnectionError',
      code: 'ESOCKET',
      originalError: error({ code: 'ECONNREFUSED' }),
    }),
    'AWS: throttling': error({ name: 'ThrottlingException', $metadata: { httpStatusCode: 400 } }),
    'Stripe: a declined card': ofClass('StripeCardError', { statusCode: 402 }),
    'a ToolError': new ToolError('transient', 'Closed for the night.'),
  },
};

describe.each(Object.entries(SHAPES))('%s', (outcome, shapes) => {
  test.each(Object.keys(shapes))('%s', (title) => expect(outcomeOf(shapes[title])).toBe(outcome));
});

test('every 5xx but 501 is unknown, and passing', () => {
  const errors = Array.from({ length: 100 }, (_, index) => error({ status: 500 + index }));
  expect(errors.filter((each) => outcomeOf(each) !== 'unknown')).toMatchObject([{ status: 501 }]);
  expect(errors.filter((each) => !isPassing(each))).toMatchObject([{ status: 501 }]);
});

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${server.address().port}`;
}

test.each([
  ['short of its length', 'content-length: 99\r\n\r\n{"id":'],
  ['within a chunk', 'transfer-encoding: chunked\r\n\r\n9\r\n{"id":'],
  ['with no stated length', 'connection: close\r\n\r\n{"id":"re_'],
])('a body that ends %s is unknown', async (_, rest) => {
  const server = http.createServer(({ socket }) => socket.end(`HTTP/1.1 200 OK\r\n${rest}`));
  const response = fetch(`http://${await listen(server)}`, { method: 'POST' });
  const thrown = await response.then((each) => each.json()).catch((each) => each);
  server.close();
  expect(outcomeOf(thrown)).toBe('unknown');
});

test.each([
  ['stream', (stream) => stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR)],
  ['session', (stream) => stream.session.goaway(http2.constants.NGHTTP2_INTERNAL_ERROR)],
])('a broken HTTP/2 %s is unknown', async (_, breakIt) => {
  const server = http2.createServer().on('stream', (stream) => breakIt(stream.on('error', () => {})));
  const session = http2.connect(`http://${await listen(server)}`).on('error', () => {});
  const [thrown] = await once(session.request({ ':method': 'POST' }).end(), 'error');
  session.destroy();
  server.close();
  expect(outcomeOf(thrown)).toBe('unknown');
});

test.each(
  [
    ['a deadline', 'unknown', () => {}, 100],
    ['a lost connection', 'unknown', (_, server) => server.forceShutdown()],
    ['too large an answer', 'unknown', (answer) => answer(null, Buffer.alloc(100))],
    ['a crash', 'unknown', (answer) => answer({ code: grpc.status.INTERNAL })],
    ['a quota', 'unknown', (answer) => answer({ code: grpc.status.RESOURCE_EXHAUSTED })],
    ['a precondition', 'unknown', (answer) => answer({ code: grpc.status.FAILED_PRECONDITION })],
    ['no server', 'unknown', undefined],
  ].map(([title, outcome, handle, deadlineMs = 10_000]) => ({ title, outcome, handle, deadlineMs })),
)('gRPC: $title is $outcome', async ({ outcome, handle, deadlineMs }) => {
  const same = (bytes) => bytes;
  const server = new grpc.Server();
  server.register('/bank/pay', (_, answer) => handle(answer, server), same, same, 'unary');
  const port = await new Promise((resolve) =>
    server.bindAsync('127.0.0.1:0', grpc.ServerCredentials.createInsecure(), (_, bound) => resolve(bound)),
  );
  if (!handle) await new Promise((resolve) => server.tryShutdown(resolve));
  const client = new grpc.Client(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), {
    'grpc.max_receive_message_length': 10,
    'grpc.enable_http_proxy': 0,
  });
  const thrown = await new Promise((resolve) =>
    client.makeUnaryRequest('/bank/pay', same, same, Buffer.alloc(1), { deadline: Date.now() + deadlineMs }, resolve),
  );
  client.close();
  server.forceShutdown();
  expect(outcomeOf(thrown)).toBe(outcome);
});
