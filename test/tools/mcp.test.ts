import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { mcpTools } from '../../src/tools/mcp';
import { listen, listenModern, schemas } from '../support/mcp-server';

const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'holdfast-mcp-')));
const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});
afterAll(() => fs.rmSync(scratch, { recursive: true }));

async function connect(options) {
  const list = await mcpTools(options);
  cleanups.push(() => list[0]?.close());
  const tools = Object.fromEntries(list.map((tool) => [tool.name, tool]));
  const call = (name, args = {}, signal = new AbortController().signal) =>
    tools[name].definition.run(tools[name].definition.input.parse(args), { signal });
  return { tools, call };
}

const stdio = () => ({
  command: process.execPath,
  args: [require.resolve('../support/mcp-server')],
  env: { TOKEN: 'sesame-123' },
  cwd: fs.mkdtempSync(join(scratch, 'server-')),
});

async function serve(options) {
  const server = await listen(options);
  cleanups.push(server.stop);
  return server;
}

async function overHttp(options) {
  const server = await serve();
  return { server, ...(await connect({ ...server.options, ...options })) };
}

const errorOf = (promise) => promise.then(Promise.reject.bind(Promise), (error) => error);
const policy = ({ policy, definition }) => [policy.effect, definition.needsApproval, policy.timeoutMs];
async function until(condition) {
  while (!condition()) await sleep(10);
}

describe('the published filesystem server', () => {
  const script = require.resolve('@modelcontextprotocol/server-filesystem/dist/index.js');
  const filesystem = { command: process.execPath, args: [script, scratch] };

  test('its tools write and read real files, and all are writes that ask', async () => {
    const { tools, call } = await connect({ ...filesystem, prefix: 'fs_' });
    const path = join(scratch, 'note.txt');
    await call('fs_write_file', { path, content: '名前' });
    expect([fs.readFileSync(path, 'utf8'), await call('fs_read_text_file', { path })]).toEqual(['名前', '名前']);
    await expect(call('fs_read_text_file', { path: `${path}.gone` })).rejects.toMatchObject({
      message: expect.stringContaining('ENOENT'),
    });
    expect(tools.fs_write_file.parameters.required).toEqual(['path', 'content']);
    for (const tool of Object.values(tools)) expect(policy(tool)).toEqual(['write', true, 60_000]);
  });

  test("its annotations count when trusted, and a tool's own settings win", async () => {
    const { tools } = await connect({
      ...filesystem,
      filter: ['read_text_file', 'create_directory', 'edit_file', 'write_file'],
      trustAnnotations: true,
      timeout: '5s',
      tools: { write_file: { effect: 'write', needsApproval: false, timeout: '1s' } },
    });
    expect(Object.fromEntries(Object.values(tools).map((tool) => [tool.name, policy(tool)]))).toEqual({
      read_text_file: ['read', undefined, 5000],
      create_directory: ['idempotent', true, 5000],
      edit_file: ['write', true, 5000],
      write_file: ['write', false, 1000],
    });
  });
});

describe('definitions', () => {
  test.each([
    [{}, /either `command`/],
    [{ command: 'a', url: 'http://127.0.0.1' }, /either `command`/],
    [{ command: 'a', headers: {} }, /either `command`/],
    [{ command: 'a', prefx: 'a' }, /unknown option "prefx"/],
    [{ command: 'a', env: { TOKEN: undefined } }, /env\.TOKEN/],
    [{ command: 'a', tools: { a: { effect: 'safe' } } }, /tools\.a\.effect/],
    [{ command: 'a', undo() {} }, /unknown option "undo"/],
    [{ command: 'a', tools: { a: { quota: { max: 1 } } } }, /tools\.a\.quota\.by/],
    [{ url: 'http://127.0.0.1', headers: { Authorization: undefined } }, /headers\.Authorization/],
    [{ url: 'nowhere' }, /url: expected an http/],
    [{ url: 'http://me:sesame@127.0.0.1' }, /url: put credentials in `headers`/],
  ])('%j is refused', async (options, message) => {
    await expect(mcpTools(options)).rejects.toThrow(message);
  });

  test('a filter or a setting for a tool that the server lacks is refused', async () => {
    await expect(overHttp({ filter: ['eco'], tools: { slo: {} } })).rejects.toThrow(
      /filter: no tool "eco" \(tools: echo, .*tools: no tool "slo"/,
    );
  });

  test('every page is listed, and illegal names become legal and stay apart', async () => {
    const { tools, call } = await overHttp({ filter: (name) => name !== 'die' });
    const names = Object.keys(tools).slice(6);
    const hashed = (start) => expect.stringMatching(`^${start}_[0-9a-f]{8}$`);
    expect(names).toEqual([hashed('a_b'), 'a_b', 'c_d', hashed('x{55}')]);
    expect(await Promise.all(names.map((name) => call(name)))).toEqual(['a.b', 'a_b', 'c/d', 'x'.repeat(70)]);
  });

  test("the model gets the server's schema, and the server gets the model's arguments", async () => {
    const { tools, call } = await overHttp();
    expect([tools.echo.parameters, tools.unreadable.parameters]).toEqual([schemas.echo, schemas.unreadable]);
    expect(tools.process.parameters).toEqual({ type: 'object', properties: {} });
    expect(await call('echo', { word: 'é', extra: 1 })).toBe('{"word":"é","extra":1}');
    expect(await call('unreadable', { id: 7 })).toBe('{"id":7}');
    const { issues } = tools.echo.definition.input.safeParse({ times: 0 }).error;
    expect(issues.map(({ path }) => path)).toEqual([['word'], ['times']]);
  });
});

describe('paging', () => {
  const page = (name, nextCursor) => ({ tools: name ? [{ name, inputSchema: { type: 'object' } }] : [], nextCursor });
  const inTurn =
    (...pages) =>
    () =>
      pages.shift();
  const refusal = { code: -32602, message: 'Bad cursor.' };

  test.each([
    ['an empty cursor', (cursor) => (cursor === '' ? page('b') : page('a', '')), ['a', 'b']],
    ['an empty page', inTurn(page('a', '1'), page(undefined, '2'), page('b')), ['a', 'b']],
    ['one cursor for every page', inTurn(page('a', 'more'), page('b', 'more'), page('c')), ['a', 'b', 'c']],
    ['pages that go in circles', (cursor) => (cursor === '1' ? page('b', '') : page('a', '1')), ['a', 'b']],
    ['an empty cursor that it refuses', (cursor) => (cursor === '' ? Promise.reject(refusal) : page('a', '')), ['a']],
  ])('a list with %s is read whole', async (_, list, names) => {
    const { tools } = await connect((await serve({ list })).options);
    expect(Object.keys(tools)).toEqual(names);
  });

  test('a page that fails is an error, not a shorter list', async () => {
    const { options } = await serve({ list: (cursor) => (cursor ? Promise.reject(refusal) : page('a', '1')) });
    await expect(mcpTools(options)).rejects.toThrow(/did not list its tools.*Bad cursor/);
  });
});

describe('revision 2026-07-28', () => {
  async function serveModern(options) {
    const server = await listenModern(options);
    cleanups.push(server.stop);
    return server;
  }

  test('a stdio server that speaks no other is used', async () => {
    const options = stdio();
    const { call } = await connect({ ...options, args: [...options.args, 'modern'] });
    expect(await call('count', { region: 'north' })).toBe('Counted north.\n[3,4]');
  });

  test('an HTTP server that speaks no other gets the arguments that it wants as headers', async () => {
    const { call } = await connect((await serveModern()).options);
    expect(await call('count', { region: 'north' })).toBe('Counted north.\n[3,4]');
  });

  test('a call that the server leaves unfinished is lost, and not sent again', async () => {
    const server = await serveModern();
    const { call } = await connect(server.options);
    await expect(call('unfinished')).rejects.toMatchObject({ code: 'ECONNRESET' });
    expect(server.calls).toEqual(['unfinished']);
  });

  test('a server that moves to it between two calls goes on working', async () => {
    const old = await serve({ list: () => ({ tools: [{ name: 'count' }] }) });
    const { call } = await connect(old.options);
    await old.stop();
    await sleep(100);
    const upgraded = await serveModern({ port: old.port });
    await call('count');
    expect(upgraded.calls).toEqual(['count']);
  });
});

describe('results', () => {
  test.each([
    ['beside a summary is added', ['Two desks.'], { desks: ['Elm', 'Ash'] }, 'Two desks.\n{"desks":["Elm","Ash"]}'],
    ['that is false is added', ['Checked.'], { result: false }, 'Checked.\n{"result":false}'],
    ['that the text repeats is left out', ['{ "b": 2, "a": 1 }'], { a: 1, b: 2 }, '{ "b": 2, "a": 1 }'],
    ['that wraps the text is left out', ['17'], { result: '17' }, '17'],
    ['that wraps the list of texts is left out', ['Elm', '2'], { result: ['Elm', 2] }, 'Elm\n2'],
    [
      'never shows a rounded integer',
      [],
      { id: 2 ** 60 },
      '{"id":"[about 1.152921504607e+18: too large to read exactly]"}',
    ],
    ['leaves a large integer to the text', ['{"id":9007199254740993}'], { id: 2 ** 53 }, '{"id":9007199254740993}'],
  ])('structured content %s', async (_, texts, structuredContent, expected) => {
    const { call } = await overHttp();
    const content = texts.map((text) => ({ type: 'text', text }));
    expect(await call('give', { content, structuredContent })).toBe(expected);
  });

  test('text is passed on, images and binary resources become files, and other content is named', async () => {
    const { call } = await overHttp();
    const content = [
      { type: 'text', text: 'one' },
      { type: 'resource', resource: { uri: 'note:1', text: 'two' } },
      { type: 'image', data: 'AAAA', mimeType: 'image/png' },
      { type: 'resource', resource: { uri: 'file:///docs/a.pdf', mimeType: 'application/pdf', blob: 'AQID' } },
      { type: 'audio', data: 'AAAA', mimeType: 'audio/wav' },
    ];
    expect(await call('give', { content })).toMatchObject({
      result: [
        'one\ntwo',
        '[image: the file "image-3"]',
        '[resource file:///docs/a.pdf: the file "a.pdf"]',
        '[audio audio/wav: content not shown]',
      ].join('\n'),
      files: [
        { name: 'image-3', mediaType: 'image/png', data: Buffer.from([0, 0, 0]) },
        { name: 'a.pdf', mediaType: 'application/pdf', data: Buffer.from([1, 2, 3]) },
      ],
    });
    expect(await call('give', { content: [], structuredContent: { n: 1 } })).toBe('{"n":1}');
  });

  test("a server's own error is passed on without the token, and the session goes on", async () => {
    const { call, server } = await overHttp();
    const result = { isError: true, content: [{ type: 'text', text: 'sesame-123 has expired' }] };
    await expect(call('give', result)).rejects.toMatchObject({ message: '[hidden] has expired' });
    await expect(call('raise', { code: -32602, message: 'no' })).rejects.toMatchObject({ kind: 'invalid_arguments' });
    expect([await call('a_b'), server.sessions.size]).toEqual(['a_b', 1]);
  });

  const reported = (text) => ['give', { isError: true, content: [{ type: 'text', text }] }];
  test.each([
    [...reported('The bank answered 502.'), 'Error'],
    [...reported('MCP error -32602: Output validation error: no id'), 'Error'],
    [...reported('MCP error -32602: Input validation error: no id'), 'ToolError'],
    ['raise', { code: -32603, message: 'Internal error' }, 'Error'],
    ['raise', { code: -32000, message: 'no' }, 'Error'],
    ['raise', { code: -32602, message: 'Invalid tools/call result: no content' }, 'Error'],
    ['raise', { code: -32601, message: 'Method not found' }, 'ToolError'],
  ])('only an error from before the tool ran is a ToolError: %s %j', async (tool, args, name) => {
    const { call } = await overHttp();
    expect((await errorOf(call(tool, args))).name).toBe(name);
  });

  test('an async filter keeps only the tools that it accepts', async () => {
    const { tools } = await overHttp({ filter: async (name) => name === 'give' });
    expect(Object.keys(tools)).toEqual(['give']);
  });

  test('an aborted call rejects with the reason, and the session goes on', async () => {
    const { call, server } = await overHttp();
    const cancel = new AbortController();
    const error = errorOf(call('slow', { ms: 60_000 }, cancel.signal));
    await until(() => server.calls.length);
    cancel.abort(new Error('Out of time.'));
    expect(await error).toBe(cancel.signal.reason);
    expect([await call('a_b'), server.sessions.size]).toEqual(['a_b', 1]);
  });
});

describe('stdio', () => {
  test('a call in flight when the server dies is lost and not sent again; the next ones share a new server', async () => {
    const options = stdio();
    const { tools, call } = await connect(options);
    const lost = await errorOf(call('die'));
    expect(lost).toMatchObject({ code: 'ECONNRESET', message: expect.stringContaining('crashed with [hidden]') });

    const [one, two] = (await Promise.all([call('process'), call('process')])).map((text) => JSON.parse(text));
    expect(one).toMatchObject({ pid: two.pid, cwd: options.cwd, env: { TOKEN: 'sesame-123' } });
    expect(one.env).not.toHaveProperty('JEST_WORKER_ID');
    expect(fs.readFileSync(join(options.cwd, 'calls'), 'utf8')).toBe('die\nprocess\nprocess\n');

    await Promise.all(Object.values(tools).map((tool) => tool.close()));
    expect(() => process.kill(one.pid, 0)).toThrow(/ESRCH/);
  });

  test('a call is transient when the server does not come back, or not in time', async () => {
    const options = stdio();
    const { tools, call } = await connect({ ...options, tools: { a_b: { timeout: 200 } } });
    await tools.echo.close();
    fs.writeFileSync(join(options.cwd, 'broken'), '');
    const unsent = { kind: 'transient', message: expect.stringContaining('was not sent') };
    await expect(call('process')).rejects.toMatchObject(unsent);
    fs.renameSync(join(options.cwd, 'broken'), join(options.cwd, 'stuck'));
    await expect(call('a_b')).rejects.toMatchObject(unsent);
  });

  test('a server that does not start is reported with its last words, without its secrets', async () => {
    const options = stdio();
    fs.writeFileSync(join(options.cwd, 'broken'), '');
    const [standIn] = await mcpTools(options);
    await standIn.close();
    const error = await errorOf((async () => standIn.name)());
    expect(error.message).toContain('cannot log in with [hidden]');
    expect(inspect(error)).not.toContain('sesame');
    await expect(mcpTools({ command: join(scratch, 'absent') })).rejects.toThrow(/absent ENOENT/);
  });
});

describe('streamable HTTP', () => {
  test('a wrong or malformed token appears in no error', async () => {
    const { options } = await serve({ token: 'other' });
    const errorWith = (Authorization) => errorOf(mcpTools({ ...options, headers: { Authorization } }));
    const errors = [await errorWith('Bearer sesame-123'), await errorWith('Bearer sesame\n123')];
    expect(errors[0].message).toMatch(/HTTP 401.*Bad token \[hidden\]/);
    expect(inspect(errors)).not.toContain('sesame');
  });

  test('a call in flight when the server stops is lost, one while it is down is transient, and then it works', async () => {
    const { call, server } = await overHttp();
    const lost = errorOf(call('slow', { ms: 60_000 }));
    await until(() => server.calls.length);
    await server.stop();
    expect(await lost).toMatchObject({ code: 'ECONNRESET' });
    await expect(call('a_b')).rejects.toMatchObject({ kind: 'transient' });
    const restarted = await serve({ port: server.port });
    expect([await call('a_b'), restarted.calls]).toEqual(['a_b', ['a_b']]);
  });

  test('closing the tools ends the session on the server', async () => {
    const { tools, server } = await overHttp();
    expect(server.sessions.size).toBe(1);
    await tools.echo.close();
    expect(server.sessions.size).toBe(0);
  });

  test('a call to a server that stopped while idle is transient', async () => {
    const { call, server } = await overHttp();
    await server.stop();
    await sleep(100);
    await expect(call('a_b')).rejects.toMatchObject({ kind: 'transient' });
  });

  test('calls in a session that the server forgot run once each, in one new session', async () => {
    const { call, server } = await overHttp();
    server.sessions.clear();
    expect(await Promise.all([call('a_b'), call('c_d')])).toEqual(['a_b', 'c/d']);
    expect(server.calls.sort()).toEqual(['a_b', 'c/d']);
    expect(server.sessions.size).toBe(1);
  });

  test('a 400 that names the session counts as a lost session', async () => {
    const { call, server } = await overHttp();
    server.intercept = (response) => response.writeHead(400).end('No valid session ID');
    expect(await call('a_b')).toBe('a_b');
    expect(server.calls).toEqual(['a_b']);
  });

  test('a call whose new session is lost too is transient, and not sent a third time', async () => {
    const { call, server } = await overHttp();
    server.sessions.clear();
    server.intercept = (response) => response.writeHead(404).end();
    await expect(call('a_b')).rejects.toMatchObject({ kind: 'transient' });
    expect(server.calls).toEqual([]);
  });

  test('a call whose session is lost after it began is not sent again', async () => {
    const { call, server } = await overHttp();
    server.intercept = (response) => {
      server.sessions.clear();
      stream(response).end('id: 1\nretry: 10\ndata:\n\n');
    };
    await expect(call('a_b')).rejects.toMatchObject({ code: 'ECONNRESET' });
    expect(server.calls).toEqual([]);
  });

  const stream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
  test.each([
    ['a dropped socket', (response) => response.destroy(), { code: 'ECONNRESET' }],
    ['a stream that ends early', (response) => stream(response).end(': bye\n\n'), { code: 'ECONNRESET' }],
    [
      'a stream that breaks',
      (response) => stream(response).write(':\n', () => response.destroy()),
      { code: 'ECONNRESET' },
    ],
    ['a 502', (response) => response.writeHead(502).end(), { code: 'ECONNRESET' }],
    ['a 400', (response) => response.writeHead(400).end('Bad request'), { kind: 'transient' }],
    ['a 429', (response) => response.writeHead(429).end(), { kind: 'rate_limited' }],
    ['a 403', (response) => response.writeHead(403).end(), { kind: 'permission_denied' }],
  ])('%s fails its own call and no other', async (_, intercept, error) => {
    const { call, server } = await overHttp();
    const other = call('slow', { ms: 250 });
    await until(() => server.calls.length);
    server.intercept = intercept;
    await expect(call('a_b')).rejects.toMatchObject(error);
    expect([await other, await call('c_d'), server.calls]).toEqual(['done', 'c/d', ['slow', 'c/d']]);
  });
});
