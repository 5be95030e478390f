// Real clients against a bank on loopback, whose last answer may be about the work of an earlier request.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import * as http from 'node:http';
import * as net from 'node:net';
import { promisify } from 'node:util';
import OpenAI from 'openai';
import { ToolError } from '../../../src';
import { play, spyTool } from '../../support/play';

const PAY = [{ tool: 'pay' }, 'done'];
let server, url, closedUrl, answers, payments;

async function listen(each) {
  await once(each.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${each.address().port}`;
}

beforeAll(async () => {
  server = http.createServer((request, response) => {
    const [status, location] = [answers.shift() ?? 200].flat();
    if (request.method === 'POST') payments++;
    response.writeHead(status, { 'retry-after-ms': '1', ...(location && { location }) }).end('{}');
  });
  url = await listen(server);
  const closed = http.createServer();
  closedUrl = await listen(closed);
  await once(closed.close(), 'close');
});
afterAll(() => (server.closeAllConnections(), server.close()));
beforeEach(() => ([answers, payments] = [[], 0]));

const post = (to = url) => fetch(to, { method: 'POST' });
const sdk = () => new OpenAI({ baseURL: url, apiKey: 'x' }).post('/pay');

async function nodePost(to = url) {
  const [response] = await once(http.request(to, { method: 'POST' }).end(), 'response');
  await once(response.resume(), 'end');
  if (response.statusCode >= 400) throw Object.assign(new Error('No.'), { status: response.statusCode });
}

const refuse = () => Promise.reject(new ToolError('failed', 'Declined.'));

test.each([
  ['a refusal', 'failed', () => [422], () => post()],
  ['a refusal through node:http', 'failed', () => [422], () => nodePost()],
  ['a refusal after a read', 'failed', () => [200, 422], () => fetch(url).then(() => post())],
  ['no connection', 'failed', () => [], () => post(closedUrl)],
  ['no connection through node:http', 'failed', () => [], () => nodePost(closedUrl)],
  ["an SDK's only attempt", 'failed', () => [400], sdk],
  ['a ToolError after a request', 'failed', () => [200], () => post().then(refuse)],
  ["a refusal of an SDK's second attempt", 'unknown', () => [502, 400], sdk],
  ["a ToolError after an SDK's second attempt", 'unknown', () => [502, 400], () => sdk().catch(refuse)],
  [
    'a ToolError after two refusals at once',
    'failed',
    () => [422, 422],
    () => Promise.all([post(), post()]).then(refuse),
  ],
  [
    'a ToolError after two attempts with no connection',
    'failed',
    () => [],
    () =>
      post(closedUrl)
        .catch(() => post(closedUrl))
        .catch(refuse),
  ],
  ['a refusal after a redirect', 'unknown', () => [[303, url], 404], () => post()],
  ['no connection after a redirect', 'unknown', () => [[303, closedUrl]], () => post()],
  ['a refusal of a second request', 'unknown', () => [200, 404], () => post().then(() => fetch(url))],
  ['a second request through node:http', 'unknown', () => [200, 404], () => nodePost().then(() => nodePost())],
  ['no connection for a second attempt', 'unknown', () => [502], () => nodePost().catch(() => nodePost(closedUrl))],
])('%s leaves a write %s', async (_, outcome, given, run) => {
  answers = given();
  const { results, unknownOutcomes } = await play({ tools: [spyTool('pay', 'write', run)] }, PAY);
  expect(results[0]).toMatch(/^Error/);
  expect(unknownOutcomes.length > 0 ? 'unknown' : 'failed').toBe(outcome);
});

test('calls that run at once do not count the requests of one another', async () => {
  answers = Array(8).fill(422);
  const endings = await Promise.all(answers.map(() => play({ tools: [spyTool('pay', 'write', () => post())] }, PAY)));
  expect(endings.flatMap(({ unknownOutcomes }) => unknownOutcomes)).toEqual([]);
});

describe('a tool that does more than HTTP', () => {
  let database, connection;
  const connect = () => net.connect(database.address().port, '127.0.0.1');
  const commit = () => (connection.write('COMMIT'), once(connection, 'data'));
  const outcomeOf = async (run) => {
    const { results, unknownOutcomes } = await play({ tools: [spyTool('pay', 'write', run)] }, PAY);
    return unknownOutcomes.length > 0 ? 'unknown' : /^Error/.test(results[0]) ? 'failed' : 'done';
  };

  beforeEach(async () => {
    database = net.createServer((socket) => socket.pipe(socket));
    await listen(database);
    connection = connect();
    answers = [422];
  });
  afterEach(() => (connection.end(), once(database.close(), 'close')));

  test.each([
    ['a refusal after a commit', 'unknown', () => commit().then(() => post())],
    ['no connection after a commit', 'unknown', () => commit().then(() => nodePost(closedUrl))],
    ['a refusal after a command', 'unknown', () => promisify(execFile)('true').then(() => post())],
    ['a ToolError after a statement', 'failed', () => commit().then(refuse)],
    ['a refusal after a log line', 'failed', () => (process.stdout.write(''), post())],
    ['a refusal of a large body', 'failed', () => fetch(url, { method: 'POST', body: 'x'.repeat(200_000) })],
  ])('%s leaves a write %s', async (_, outcome, run) => {
    expect(await outcomeOf(run)).toBe(outcome);
  });

  test('a commit that a busy pool sends from outside the call counts too', async () => {
    let sendWaiting;
    void new Promise((resolve) => (sendWaiting = resolve)).then(commit);
    expect(await outcomeOf(() => (sendWaiting(), once(connection, 'data').then(() => post())))).toBe('unknown');
  });

  test('a commit from before the call leaves its refusal a failure', async () => {
    await commit();
    expect(await outcomeOf(() => post())).toBe('failed');
  });
});

describe('an injected server_error', () => {
  const faults = [{ type: 'server_error', tool: 'pay' }];
  const twice = (run) => play({ tools: [spyTool('pay', 'write', run)] }, [{ tool: 'pay' }, ...PAY], { faults });

  test('shows that a tool which calls a 502 a refusal pays twice', async () => {
    const before = fetch;
    const { calls } = await twice(async () => (await post()).ok || refuse());
    expect(calls.map(({ fault }) => fault)).toEqual([{ type: 'server_error', reachedTool: true }, undefined]);
    expect([payments, new Set(calls.map((each) => each.idempotencyKey)).size]).toEqual([2, 2]);
    expect(fetch).toBe(before);
  });

  test('shows that a tool which throws a plain Error pays once', async () => {
    const { calls } = await twice(async () => (await post()).ok || Promise.reject(new Error('It failed.')));
    expect([calls.length, payments]).toEqual([1, 1]);
  });

  test('says so if it did not reach the tool', async () => {
    const { calls, unknownOutcomes } = await twice(() => 'paid');
    expect(calls).toMatchObject([{ tool: 'pay', args: {}, fault: { reachedTool: false } }]);
    expect(unknownOutcomes[0].cause).toContain('error handling was not tested');
  });
});
