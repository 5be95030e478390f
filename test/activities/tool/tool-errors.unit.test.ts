import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import OpenAI from 'openai';
import { z } from 'zod';
import { ToolError } from '../../../src';
import { classify } from '../../../src/activities/classify';
import { MAX_BYTES } from '../../../src/protocol';
import { play, spyTool } from '../../support/play';

const throwing = (error) => () => Promise.reject(error);
const coded = (code) => Object.assign(new Error('It broke.'), { code });

let server, url;
beforeAll(async () => {
  server = createServer((request, response) => {
    if (request.url.startsWith('/drop')) return request.socket.destroy();
    return response.writeHead(Number(request.url.slice(1, 4)), { 'retry-after': '7' }).end('{"said":"so"}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  url = `http://127.0.0.1:${server.address().port}`;
});
afterAll(() => (server.closeAllConnections(), server.close()));

describe('classification', () => {
  test.each([
    [coded('ENOENT'), 'not_found'],
    [coded('EACCES'), 'permission_denied'],
    [new Error('fetch failed', { cause: coded('ECONNREFUSED') }), 'transient'],
    [new Error('fetch failed', { cause: new AggregateError([coded('ECONNREFUSED')]) }), 'transient'],
    [new Error('fetch failed', { cause: coded('ECONNRESET') }), 'transient'],
    [new ToolError('failed', 'Wrapped.', { cause: coded('ETIMEDOUT') }), 'failed'],
    [new DOMException('Stopped.', 'AbortError'), 'timeout'],
    [new OpenAI.APIConnectionTimeoutError(), 'timeout'],
    [Object.assign(new Error('x'), { response: { status: 403 } }), 'permission_denied'],
    [Object.assign(new Error('x'), { $metadata: { httpStatusCode: 503 } }), 'transient'],
    [Object.assign(new Error('x'), { statusCode: 504 }), 'timeout'],
    [Object.assign(new Error('exit code'), { status: 127 }), 'failed'],
    [new Error('404 not found, rate limit, timeout, ECONNRESET'), 'failed'],
    ['a string', 'failed'],
    [undefined, 'failed'],
  ])('%s is %s', (error, kind) => expect(classify(error)).toMatchObject({ kind }));

  test.each([
    ['/404', 'not_found'],
    ['/429', 'rate_limited'],
    ['/503', 'transient'],
    ['/drop', 'transient'],
  ])("a real SDK's error for %s is %s", async (path, kind) => {
    const sdk = new OpenAI({ baseURL: url, apiKey: 'x', maxRetries: 0 });
    const classified = classify(await sdk.get(path).catch((error) => error));
    expect(classified).toMatchObject({ kind });
    if (path === '/429') expect(classified.retryAfterMs).toBe(7_000);
  });
});

test.each([
  ['/200', 'read', 1, /^\{"said":"so"\}$/],
  ['/404', 'read', 1, /^Error \(not_found\): HTTP 404 \{"said":"so"\}/],
  ['/403', 'read', 1, /^Error \(permission_denied\)/],
  ['/429', 'read', 3, /^Error \(rate_limited\)/],
  ['/500', 'idempotent', 3, /^Error \(unknown_outcome\)/],
  ['/drop', 'idempotent', 3, /^Error \(unknown_outcome\)/],
  ['/429', 'write', 1, /^Error \(rate_limited\)/],
  ['/501', 'write', 1, /^Error \(failed\)/],
  ['/500', 'write', 1, /^Error \(unknown_outcome\)/],
  ['/drop', 'write', 1, /^Error \(unknown_outcome\)/],
  ['/504', 'write', 1, /^Error \(unknown_outcome\)/],
])('a plain fetch of %s in a %s tool is attempted %i times', async (path, effect, attempts, observed) => {
  const tool = spyTool('get', effect, () => fetch(url + path));
  const { status, results } = await play({ tools: [tool] }, [{ tool: 'get' }, 'done']);
  expect([status, tool.calls.length]).toEqual(['completed', attempts]);
  expect(results[0]).toMatch(observed);
});

test('retries are set per tool and per class', async () => {
  const retry = { attempts: 2, rate_limited: { attempts: 5 } };
  const busy = spyTool('busy', 'read', throwing(new ToolError('rate_limited', 'Busy.')), { retry });
  const down = spyTool('down', 'read', throwing(new ToolError('transient', 'Down.')), { retry });
  await play({ tools: [busy, down] }, [[{ tool: 'busy' }, { tool: 'down' }], 'done']);
  expect([busy.calls.length, down.calls.length]).toEqual([5, 2]);
});

test('an observation has the kind, the message and a hint, and no stack trace', async () => {
  const tools = [
    spyTool('missing', 'read', () => readFileSync('/no/such/file')),
    spyTool('hinted', 'read', throwing(new ToolError('not_found', 'No order.', { hint: 'Search by email.' }))),
    spyTool('stacked', 'read', throwing(new Error(new Error('Inner.').stack))),
  ];
  const { results } = await play({ tools }, [tools.map(({ name }) => ({ tool: name })), 'done']);
  expect(results[0]).toMatch(/^Error \(not_found\): ENOENT.*\nHint: .*search/);
  expect(results[1]).toBe('Error (not_found): No order.\nHint: Search by email.');
  expect(results[2]).toMatch(/^Error \(failed\): Error: Inner\.\nHint: [^\n]+$/);
});

test('the wording can be replaced and the recovery guide turned off', async () => {
  const tools = [spyTool('get', 'read', throwing(coded('ENOENT')))];
  const script = [{ tool: 'get' }, { tool: 'get', args: '{"a' }, 'done'];
  const own = await play({ tools, recoveryGuide: false, wordFailure: ({ kind, tool }) => `${tool}/${kind}` }, script);
  expect(own.results).toEqual(['get/not_found', 'get/parse_error']);
  expect(own.requests[0].instructions).toBe('Do the task.');
  expect((await play({ tools }, script)).requests[0].instructions).toMatch(/^Do the task\.\n\n.*hint/);
});

test('invalid arguments name each field, and an unknown tool lists the real ones', async () => {
  const input = z.object({ id: z.string(), lines: z.array(z.object({ cents: z.int() })) });
  const tools = [spyTool('pay', 'write', undefined, { input }), spyTool('look', 'read')];
  const calls = [{ tool: 'pay', args: { lines: [{ cents: 'x' }] } }, { tool: 'bank.pay' }];
  const { results } = await play({ tools }, [calls, 'done']);
  expect(results[0]).toMatch(/id: .*lines\[0\]\.cents: /);
  expect(results[1]).toContain('There is no tool "bank.pay". Tools: pay, look.');
  expect(tools[0].calls).toEqual([]);
});

const circular = { id: 7 };
circular.self = circular;
test.each([
  [undefined, '(no result)'],
  [null, 'null'],
  ['', ''],
  [{ cents: 10n }, '{"cents":"10"}'],
  [new Map([['a', new Set([1])]]), '{"a":[1]}'],
  [circular, '<ref *1> { id: 7, self: [Circular *1] }'],
  ['half \ud83d', 'half \ufffd'],
])('a write that returns %p is done', async (value, text) => {
  const tools = [spyTool('pay', 'write', () => value, { undo() {} })];
  expect(await play({ tools }, [{ tool: 'pay' }, 'done'])).toMatchObject({ results: [text], unknownOutcomes: [] });
});

test.each(['😀', 'a😀', '\u0001', 'é'])('a huge result or message of %j is cut between characters', async (unit) => {
  const huge = unit.repeat(1_000_000);
  const tools = [spyTool('big', 'read', () => huge), spyTool('loud', 'read', throwing(new Error(huge)))];
  const { results } = await play({ tools }, [[{ tool: 'big' }, { tool: 'loud' }], 'done']);
  const bytes = results.map((text) => Buffer.byteLength(JSON.stringify(text)));
  expect(bytes[0]).toBeLessThanOrEqual(MAX_BYTES.result);
  expect(bytes[0]).toBeGreaterThan(MAX_BYTES.result * 0.9);
  expect(bytes[1]).toBeLessThan(MAX_BYTES.error + 300);
  for (const text of results) expect(text).toMatch(/^[^\ufffd]*…\n\[[^\]]*cut[^\ufffd]*$/i);
});
