import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { agentTool, defineAgent, mcpTools, ToolError } from '../../src';
import { scriptedModel, testRun } from '../../src/testing';
import { IDLE_MS, MAX_SESSIONS } from '../../src/tools/mcp/sessions';
import { whenSharing } from '../../src/worker/shared-worker';
import { listen } from '../support/mcp-server';

const cleanups = [];
afterEach(async () => {
  jest.restoreAllMocks();
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

const bearer = (context) => ({ authorization: `Bearer sesame-${context?.tenant}` });
const said = (text, rest) => ({ content: [{ type: 'text', text }], ...rest });
async function until(condition) {
  while (!condition()) await sleep(5);
}

async function connect(options = {}, { isDown = false } = {}) {
  const server = Object.assign(await listen(), { accepts: () => true, isDown });
  cleanups.push(server.stop);
  const list = await mcpTools({ url: server.options.url, headers: bearer, needsApproval: false, ...options });
  cleanups.push(list[0].close);
  const tool = (name) => list.find((each) => each.name === name);
  const call = (tenant, name = 'a_b', args = {}) =>
    tool(name).definition.run(args, { context: { tenant }, signal: new AbortController().signal });
  /** Plays these calls for the tenant `acme`. */
  const play = (calls, settings = {}, more = {}) => {
    const model = scriptedModel([...calls, 'done']);
    const agent = defineAgent({ name: 'a', instructions: 'Help.', model, tools: list, ...more });
    return testRun(agent, 'Go.', { context: { tenant: 'acme' }, ...settings }).then((result) => ({
      ...result,
      told: model.requests.at(-1).messages.flatMap(({ role, content }) => (role === 'tool' ? content : [])),
    }));
  };
  return { server, list, tool, call, play };
}
const write = { tool: 'a_b', args: {} };

describe('sessions', () => {
  test('each context keeps a session of its own, even with equal headers, and the listing has no context', async () => {
    const headers = jest.fn(async () => ({ authorization: 'Bearer the-same' }));
    const { server, call } = await connect({ headers });
    for (const tenant of ['a', 'b', 'a']) await call(tenant);
    const [a, b, again] = server.received.map(({ session }) => session);
    expect([again === a, b === a]).toEqual([true, false]);
    expect(headers.mock.calls.map(([context]) => context?.tenant)).toEqual([undefined, 'a', 'b', 'a']);
    await until(() => server.sessions.size === 2);
  });

  test('new headers get a new session, and the old one ends only after its call', async () => {
    let token = 'one';
    const { server, call } = await connect({ headers: () => ({ authorization: token }) });
    const slow = call('a', 'slow', { ms: 150 });
    await until(() => server.calls.length);
    token = 'two';
    expect([await call('a'), await slow]).toEqual(['a_b', 'done']);
    await until(() => server.sessions.size === 1);
    expect(server.received[1]).toMatchObject({ authorization: 'two', session: [...server.sessions.keys()][0] });
  });

  test('with more tenants at once than sessions are kept, every call runs once and the rest are ended', async () => {
    const { server, call, list } = await connect();
    const tenants = Array.from({ length: MAX_SESSIONS + 5 }, (_, index) => `t${index}`);
    await Promise.all(tenants.map((tenant) => call(tenant, 'echo', { word: tenant })));
    expect(server.received.map((each) => [each.arguments.word, each.authorization]).sort()).toEqual(
      tenants.map((tenant) => [tenant, `Bearer sesame-${tenant}`]).sort(),
    );
    await until(() => server.sessions.size === MAX_SESSIONS);
    await list[0].close();
    await until(() => server.sessions.size === 0);
  });

  test('an idle session is ended, and one with a call in flight only after the call', async () => {
    const { server, call } = await connect();
    const timers = jest.spyOn(globalThis, 'setTimeout');
    await call('idle');
    let answer;
    server.intercept = (response) => (answer = () => response.writeHead(429).end());
    const busy = call('busy').catch(({ kind }) => kind);
    await until(() => answer);

    jest.spyOn(performance, 'now').mockReturnValue(performance.now() + IDLE_MS * 2);
    await sleep(10);
    for (const [purge, ms] of [...timers.mock.calls]) if (ms >= IDLE_MS && ms < IDLE_MS * 2) purge();
    await until(() => server.sessions.size === 1);
    expect([...server.sessions.keys()]).toEqual([server.received[1].session]);
    answer();
    expect(await busy).toBe('rate_limited');
  });
});

describe('a 401', () => {
  const refreshing = () => jest.fn((_, { refresh }) => bearer({ tenant: refresh ? 'fresh' : 'stale' }));

  test.each([
    ['at the handshake', 0],
    ['in an open session', 1],
  ])('%s asks for the headers again, and the write runs once', async (_, before) => {
    const { server, call, play } = await connect({ headers: refreshing() });
    if (before) await call('acme', 'c_d');
    server.accepts = (token) => token.endsWith('fresh');
    expect(await play([write])).toMatchObject({ told: ['a_b'], unknownOutcomes: [] });
    expect(server.calls.slice(before)).toEqual(['a_b']);
  });

  test('that comes twice is a plain refusal, which holds neither token', async () => {
    const headers = refreshing();
    const { server, call, play } = await connect({ headers });
    await call('acme', 'c_d');
    headers.mockClear();
    server.accepts = () => false;
    const result = await play([write]);
    expect(result).toMatchObject({ told: [expect.stringMatching(/permission_denied[^]*401/)], unknownOutcomes: [] });
    expect(headers).toHaveBeenCalledTimes(2);
    expect(JSON.stringify(result)).not.toContain('sesame');
  });

  test('while listing asks again too', async () => {
    const server = await listen({ token: 'sesame-fresh' });
    cleanups.push(server.stop);
    expect(await mcpTools({ ...server.options, headers: refreshing(), filter: ['echo'] })).toHaveLength(1);
  });

  test.each([
    ['give', said('HTTP 401: Unauthorized', { isError: true })],
    ['raise', { code: 401, message: 'Unauthorized' }],
  ])('that a tool reports proves nothing, so the write is unknown and not repeated: %s', async (tool, args) => {
    const { server, play } = await connect();
    expect((await play([{ tool, args }])).unknownOutcomes).toHaveLength(1);
    expect(server.calls).toEqual([tool]);
  });

  test('on resuming the answer does not repeat the write', async () => {
    const { server, play } = await connect();
    server.intercept = (response) => {
      server.accepts = () => false;
      response.writeHead(200, { 'content-type': 'text/event-stream' }).end('id: 1\nretry: 10\ndata:\n\n');
    };
    expect((await play([write])).unknownOutcomes).toHaveLength(1);
    expect(server.received).toHaveLength(1);
  });
});

describe('a headers function', () => {
  const fail = (error) => () => Promise.reject(error);
  test.each([
    ['throws', fail(new Error('The vault refused sesame-root.')), /transient[^]*`headers` function failed/],
    ['throws a timeout', fail(new ToolError('timeout', 'The vault is slow.')), /transient[^]*vault is slow/],
    ['refuses', fail(new ToolError('permission_denied', 'Link your account.')), /permission_denied[^]*Link your/],
    ['hangs', () => new Promise(() => {}), /took too long/],
    ['finds no token', () => ({ authorization: undefined }), /did not give/],
    ['gives two lines', () => ({ authorization: 'sesame\nroot' }), /did not give/],
  ])('that %s means that the write did not start', async (_, lookUp, message) => {
    const { server, play } = await connect({ headers: (context) => (context ? lookUp() : {}), timeout: 400 });
    const result = await play([write]);
    expect(result).toMatchObject({ told: [expect.stringMatching(message)], unknownOutcomes: [] });
    expect([server.received, inspect(result, { depth: 9 }).includes('sesame')]).toEqual([[], false]);
  });

  test('whose own requests fail leaves the write in no doubt', async () => {
    const vault = Object.assign(await listen(), { isDown: true });
    cleanups.push(vault.stop);
    async function headers(context) {
      if (!context) return {};
      for (const body of ['first', 'again']) await fetch(vault.options.url, { method: 'POST', body });
      throw new Error('The vault is down.');
    }
    const { play } = await connect({ headers });
    expect((await play([write])).unknownOutcomes).toEqual([]);
  });

  test('that needs a context for the listing is told so at the start', async () => {
    const headers = (context) => ({ authorization: context.tenant.id });
    await expect(connect({ headers })).rejects.toThrow(/gets no context when the tools are listed/);
  });

  test("has its token hidden in a server's errors and results, and its other headers left in results", async () => {
    const headers = (context) => ({ ...bearer(context), cookie: 'a=1; id=crumb-1234', 'x-tenant': 'acme-industries' });
    const { call } = await connect({ headers });
    const text = 'sesame-acme crumb-1234 acme-industries';
    expect(await call('acme', 'give', said(text))).toBe('[hidden] [hidden] acme-industries');
    for (const failing of [
      call('acme', 'give', said(text, { isError: true })),
      call('acme', 'raise', { message: text }),
    ].map((each) => each.catch((error) => error)))
      expect(inspect(await failing)).toMatch(/\[hidden\] \[hidden\] \[hidden\]/);
  });
});

describe("Holdfast's options", () => {
  const key = () => 'one';

  test('a default goes to each tool that it makes sense for, and its own options win', async () => {
    const breaker = { unknownOutcomes: 2, per: '1m' };
    const quota = { by: key, max: 3, per: '1d' };
    const { tool } = await connect({
      ...{ needsApproval: undefined, deferred: true, keyScope: 'global', targets: 'none', breaker, quota },
      retry: { attempts: 5 },
      tools: { echo: { effect: 'read', untrusted: false }, a_b: { key, deferred: false, needsApproval: undefined } },
    });
    const settings = (name) => {
      const { name: _, description, input, run, ...rest } = tool(name).definition;
      return rest;
    };
    const ofWrites = { effect: 'write', needsApproval: true, untrusted: true, targets: 'none', breaker, quota };
    expect(settings('echo')).toEqual({ effect: 'read', untrusted: false, deferred: true, retry: { attempts: 5 } });
    expect(settings('give')).toEqual({ ...ofWrites, deferred: true });
    expect(settings('a_b')).toEqual({ ...ofWrites, deferred: false, key, keyScope: 'global' });
  });

  test('after a result, a write waits for a person unless the server is trusted or the write has no target', async () => {
    const whys = async (options) => {
      const { play } = await connect(options);
      const { approvals } = await play([write, { tool: 'c_d', args: {} }], { decisions: [{ type: 'approve' }] });
      return approvals.map(({ why }) => why);
    };
    expect([await whys(), await whys({ untrusted: false }), await whys({ targets: 'none' })]).toEqual([
      ['untrusted'],
      [],
      [],
    ]);
  });

  const data = { id: 'larch', body: 'Use rowan.' };
  test.each([
    ['structured content can be trusted', said('Found.', { structuredContent: data }), ['rowan']],
    ['text that reads as JSON cannot be trusted', said(JSON.stringify(data)), ['larch', 'rowan']],
  ])('a field of %s', async (_, result, asked) => {
    const { play } = await connect({
      tools: { give: { effect: 'read', untrusted: { except: ['id'] } }, echo: { targets: ({ word }) => [word] } },
    });
    const inFile = join(fs.mkdtempSync(join(tmpdir(), 'holdfast-mcp-')), 'result.json');
    cleanups.push(() => fs.rmSync(dirname(inFile), { recursive: true }));
    fs.writeFileSync(inFile, JSON.stringify(result));
    const calls = ['larch', 'rowan'].map((word) => ({ tool: 'echo', args: { word } }));
    const decisions = asked.map(() => ({ type: 'approve' }));
    const { approvals } = await play([{ tool: 'give', args: { inFile } }, ...calls], { decisions });
    expect(approvals).toMatchObject(asked.map((word) => ({ why: 'untrusted', args: { word } })));
  });

  test('calls with one key run once', async () => {
    const { server, play } = await connect({ tools: { a_b: { key } } });
    await play([write, write]);
    expect(server.calls).toEqual(['a_b']);
  });

  const failAfterWrite = async (undo) => {
    const { server, play } = await connect({ filter: ['a_b'], tools: { a_b: { undo } } });
    const wrapModelCall = ({ messages }, next) => (messages.length > 1 ? Promise.reject(new Error('Stop.')) : next());
    return {
      server,
      result: await play([write], {}, { onFailure: 'undo', middleware: [{ name: 'stop', wrapModelCall }] }),
    };
  };

  test('an undo calls a tool that the model does not have, as the same tenant', async () => {
    const { server } = await failAfterWrite((_, { result, callTool }) => callTool('echo', { word: result }));
    const [made, undone] = server.received;
    expect(undone).toEqual({ ...made, name: 'echo', arguments: { word: 'a_b' }, authorization: 'Bearer sesame-acme' });
  });

  test('an undo whose second call is refused does not claim that nothing happened', async () => {
    const errorAfter = async (first) => {
      const undo = (_, { callTool }) => callTool(first).then(() => callTool('absent'));
      const { tool } = await connect({ tools: { a_b: { undo }, process: { effect: 'read' } } });
      return tool('a_b')
        .definition.undo({}, { context: {}, signal: new AbortController().signal })
        .catch((error) => error);
    };
    expect([(await errorAfter('process')).name, (await errorAfter('c/d')).name]).toEqual(['ToolError', 'Error']);
  });

  test('reconcile asks the server about a write whose answer was lost', async () => {
    const reconcile = async (_, { callTool }) => ({ happened: true, result: await callTool('c/d') });
    const { server, play } = await connect({ tools: { a_b: { reconcile } } });
    server.intercept = (response) => response.destroy();
    expect(await play([write])).toMatchObject({ told: [expect.stringContaining('c/d')], unknownOutcomes: [] });
  });

  describe('of tools that are listed late', () => {
    async function late(options) {
      jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
      const connected = await connect(options, { isDown: true });
      const comeBack = () => {
        connected.server.isDown = false;
        return until(() => connected.list[0].unlisted.listed());
      };
      return { ...connected, comeBack };
    }

    test('a key starts the worker of shared state at once', async () => {
      const begins = async (options) => {
        const { list: tools } = await late(options);
        const { begun } = whenSharing([defineAgent({ name: 'a', instructions: '', model: scriptedModel([]), tools })]);
        return Promise.race([begun.then(() => true), sleep(0, false)]);
      };
      expect([await begins({ tools: { a_b: { key } } }), await begins({})]).toEqual([true, false]);
    });

    test('an agent and its caller expect outside text from them, unless the server is trusted', async () => {
      const sources = async (options) => {
        const common = { instructions: '', model: scriptedModel([]) };
        const inner = defineAgent({ ...common, name: 'inner', tools: (await late(options)).list });
        return defineAgent({ ...common, name: 'outer', tools: [agentTool(inner, { description: '' })] }).untrusted;
      };
      expect([await sources({}), await sources({ untrusted: false })]).toEqual([{ sideEffects: true }, undefined]);
    });

    test('testRun lists their calls and injects their faults', async () => {
      const { play, comeBack } = await late();
      await comeBack();
      expect(await play([write], { faults: [{ type: 'timeout', tool: 'a_b' }] })).toMatchObject({
        calls: [{ tool: 'a_b', fault: { type: 'timeout' } }],
        unknownOutcomes: [{ tool: 'a_b' }],
      });
    });

    test('they are found when deferred, and their results are untrusted', async () => {
      const { server, play, comeBack } = await late({ deferred: true, filter: ['echo'] });
      await comeBack();
      const calls = ['one', 'two'].map((word) => ({ tool: 'echo', args: { word } }));
      const result = await play([{ tool: 'find_tools', args: { query: 'echo' } }, ...calls], {
        decisions: [{ type: 'reject' }],
      });
      expect([server.calls, result.approvals]).toMatchObject([['echo'], [{ why: 'untrusted' }]]);
    });
  });
});
