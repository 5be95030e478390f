import { aiSdk, defineAgent } from '../../src';
import { testRun } from '../../src/testing';
import { spyTool } from '../support/play';
import { startProviderServer } from '../support/provider-server';

let server;
beforeAll(async () => (server = await startProviderServer()));
afterAll(() => server.close());
beforeEach(() => jest.replaceProperty(process, 'env', {}));
afterEach(() => jest.restoreAllMocks());

const weather = { name: 'weather', description: 'Look outside.', parameters: { type: 'object' } };
const looks = { signature: 'c2lnbmVk', text: 'Wait.', calls: [1, 2].map((day) => ['weather', `{"day":${day}}`]) };
const answer = { text: 'Sun' };
const refusal = (status, error, headers = {}) => ({ status, headers, body: { error } });
const countOf = (word, request) => JSON.stringify(request).split(word).length - 1;

function completer(model, options = {}) {
  const deltas = [];
  const complete = (request = {}, signal = new AbortController().signal) =>
    aiSdk(model, options).complete(
      { instructions: 'Be brief.', messages: [{ role: 'user', content: 'Hello' }], tools: [], ...request },
      { signal, onText: (delta) => deltas.push(delta) },
    );
  return { complete, deltas };
}

function setUp(provider, turns, options = {}, settings = {}) {
  const { model, requests } = server.add(provider, [turns].flat(), settings);
  return { ...completer(model, options), requests };
}

async function run(provider, turns, options = {}, definition = {}, settings = {}) {
  const { model, requests } = server.add(provider, turns, settings);
  const tool = spyTool('weather', 'read', ({ day }) => (day === 1 ? 'dry' : ''));
  const agent = { name: 'a', instructions: 'Be brief.', model: aiSdk(model, options), tools: [tool], ...definition };
  return { ending: await testRun(defineAgent(agent), 'Go.'), requests, ran: tool.calls };
}

describe.each(['anthropic', 'google', 'bedrock'].flatMap((name) => [false, true].map((stream) => [name, stream])))(
  '%s, streamed: %s',
  (provider, stream) => {
    test('a run calls tools, returns the signature and the results, and is priced', async () => {
      const { ending, requests, ran } = await run(provider, [looks, answer], { stream });
      expect(ending).toMatchObject({
        output: 'Sun',
        usage: { inputTokens: 200, cachedTokens: 120, outputTokens: 14, unpriced: false, estimated: false },
      });
      expect(Object.keys(ending.usage)).not.toContain('cacheWriteTokens');
      expect(ran).toEqual([{ day: 1 }, { day: 2 }]);
      expect(countOf(looks.signature, requests[1])).toBe(1);
      const turns = requests[1].messages ?? requests[1].contents;
      expect(turns).toHaveLength(3);
      expect(JSON.stringify(turns[2])).toMatch(/"dry".*"\(empty\)"/);
    });

    test('text is given as it comes, and a reply that ran out of tokens is cut off', async () => {
      const { complete, deltas } = setUp(provider, { ...answer, ending: 'cut_off' }, { stream });
      expect(await complete()).toMatchObject({ text: 'Sun', flaw: { type: 'cut_off' } });
      expect(deltas).toEqual(stream ? ['S', 'u', 'n'] : []);
    });

    test('a long integer arrives with its own digits, or as an unsafe number', async () => {
      const json = '{"id":9007199254740993123}';
      const { calls } = await setUp(provider, { calls: [['weather', json]] }, { stream }).complete();
      expect(calls[0].arguments).toEqual(stream && provider !== 'google' ? json : JSON.parse(json));
    });

    test('a long integer never runs as another number', async () => {
      // Once rounded, this one looks like a round number that the model meant.
      const calls = [['weather', '{"day":1234567890123450001}']];
      const { ending, ran } = await run(provider, [{ calls }, answer], { stream });
      expect(ending).toMatchObject({ output: 'Sun' });
      expect(ran.filter(({ day }) => day !== '1234567890123450001')).toEqual([]);
    });

    test('a throttled request is made once, and its Retry-After is passed on', async () => {
      const { complete, requests } = setUp(provider, refusal(429, {}, { 'retry-after': '7' }), { stream });
      await expect(complete()).rejects.toMatchObject({ name: 'ModelError', kind: 'rate_limited', retryAfterMs: 7000 });
      expect(requests).toHaveLength(1);
    });

    test('an abort ends the wait with its reason, and hangs up', async () => {
      const [controller, reason] = [new AbortController(), new Error('Time is up.')];
      let closed;
      const stall = (response) => {
        closed = new Promise((resolve) => response.on('close', resolve));
        response.writeHead(200).write(' ', () => setTimeout(() => controller.abort(reason), 10));
      };
      await expect(setUp(provider, stall, { stream }).complete({}, controller.signal)).rejects.toBe(reason);
      await closed;
    });
  },
);

describe('failures', () => {
  const google = (code, message, details = []) => refusal(code, { code, message, status: 'FAILED', details });
  test.each([
    ['anthropic', { kind: 'auth' }, refusal(401, { type: 'authentication_error', message: 'No.' })],
    ['anthropic', { kind: 'transient' }, refusal(529, { type: 'overloaded_error', message: 'Busy.' })],
    ['anthropic', { kind: 'unknown_model' }, refusal(404, { type: 'not_found_error', message: 'model: x' })],
    ['anthropic', { kind: 'quota' }, refusal(400, { message: 'Your credit balance is too low.' })],
    ['anthropic', { kind: 'quota' }, refusal(400, { message: 'You have reached your specified API usage limits.' })],
    [
      'anthropic',
      { kind: 'quota' },
      refusal(400, { message: 'You have reached your specified workspace API usage limits.' }),
    ],
    [
      'anthropic',
      { kind: 'quota' },
      refusal(429, {
        type: 'rate_limit_error',
        message: 'No.',
        details: { error_code: 'enforced_spend_limit_reached' },
      }),
    ],
    ['anthropic', { kind: 'context_overflow' }, refusal(400, { message: 'prompt is too long: 9 tokens > 8' })],
    ['anthropic', { kind: 'rate_limited' }, refusal(200, { type: 'rate_limit_error', message: 'Wait.' })],
    ['anthropic', { kind: 'transient' }, (response) => response.end('<h1>Sign in</h1>')],
    ['anthropic', { kind: 'transient' }, (response) => response.destroy()],
    ['google', { kind: 'auth' }, google(400, 'API key not valid.')],
    ['google', { kind: 'rate_limited', retryAfterMs: 21_000 }, google(429, 'Wait.', [{ retryDelay: '21s' }])],
    ['google', { kind: 'context_overflow' }, google(400, 'The input token count (9) exceeds the maximum.')],
    ['bedrock', { kind: 'context_overflow' }, { status: 400, body: { message: 'Input is too long for this model.' } }],
    ['bedrock', { kind: 'bad_request', message: '400 No.' }, { status: 400, body: { message: 'No.' } }],
  ])('%s fails with %j', async (provider, error, reply) => {
    await expect(setUp(provider, reply).complete()).rejects.toMatchObject({ name: 'ModelError', ...error });
  });

  test.each(['anthropic', 'google', 'bedrock'])('a stream of %s that ends early is transient', async (provider) => {
    const { complete } = setUp(provider, { ...answer, dropLast: 2 }, { stream: true });
    await expect(complete()).rejects.toMatchObject({ kind: 'transient', message: expect.stringMatching(/ended/) });
  });

  test('an error in mid-stream is sorted by its own type', async () => {
    const events = [
      { type: 'message_start', message: { usage: { input_tokens: 1 } } },
      { type: 'error', error: { type: 'rate_limit_error', message: 'Wait.' } },
    ];
    const reply = (response) => response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
    await expect(setUp('anthropic', reply, { stream: true }).complete()).rejects.toMatchObject({
      kind: 'rate_limited',
    });
  });

  test.each([
    ['anthropic', 'refusal', 'refused'],
    ['google', 'SAFETY', 'filtered'],
    ['google', 'MALFORMED_FUNCTION_CALL', 'malformed'],
    ['bedrock', 'guardrail_intervened', 'filtered'],
  ])('a reply of %s that ends with %s is %s', async (provider, ending, type) => {
    expect((await setUp(provider, { ...answer, ending }).complete()).flaw).toMatchObject({ type });
  });

  test.each([false, true])('a prompt that Gemini blocks is filtered (streamed: %s)', async (stream) => {
    const body = JSON.stringify({ promptFeedback: { blockReason: 'PROHIBITED_CONTENT' } });
    const { complete } = setUp('google', (response) => response.end(stream ? `data: ${body}\n\n` : body), { stream });
    expect((await complete()).flaw).toMatchObject({ type: 'filtered' });
  });

  test.each(['anthropic', 'google', 'bedrock'])('with no key, %s is not asked and not retried', async (provider) => {
    const { complete, requests } = setUp(provider, answer, {}, { apiKey: undefined });
    await expect(complete()).rejects.toMatchObject({ kind: 'auth', message: expect.stringMatching(/_KEY/) });
    expect(requests).toEqual([]);
  });

  test('an echoed key stays out of the message', async () => {
    process.env.ANTHROPIC_API_KEY = 'from-the-environment';
    const { complete } = setUp('anthropic', refusal(403, { message: `from-the-environment sk-${'Q'.repeat(30)}` }));
    await expect(complete()).rejects.toMatchObject({ message: '403 [hidden] [hidden]' });
  });
});

describe('what goes back', () => {
  test('a fallback at another provider gets the calls and results, and no signature or id', async () => {
    const other = server.add('bedrock', [answer]);
    const { ending } = await run('anthropic', [looks, refusal(401, {})], {}, { fallbacks: [aiSdk(other.model)] });
    expect(ending).toMatchObject({ output: 'Sun' });
    expect(JSON.stringify(other.requests[0].messages)).toMatch(/Wait\..*"day":1.*"day":2.*dry/);
    expect(JSON.stringify(other.requests[0])).not.toMatch(/c2lnbmVk|Hm\.|own_/);
  });

  test.each(['anthropic', 'google', 'bedrock'])('%s gets roles in turn, and nothing blank', async (provider) => {
    const { complete, requests } = setUp(provider, answer);
    const user = (content) => ({ role: 'user', content });
    const messages = [
      { role: 'assistant', content: '' },
      user('A'),
      user(' '),
      { role: 'assistant', content: '\n', calls: [{ name: 'weather', args: {} }] },
      { role: 'tool', content: '' },
      user('B'),
      user('C'),
    ];
    await complete({ messages, tools: [weather] });
    const turns = requests[0].messages ?? requests[0].contents;
    expect(turns.map(({ role }) => role[0].replace('m', 'a')).join('')).toBe('uauauauauau');
    expect(JSON.stringify(turns)).not.toMatch(/"(text|content)":("(\s|\\n)*"|\[\])/);
  });

  test('a signature that is no longer valid is dropped, and stays dropped', async () => {
    const invalid = refusal(400, { message: 'messages.1: Invalid `signature` in `thinking` block' });
    const { ending, requests } = await run('anthropic', [looks, invalid, { calls: [['weather', '{}']] }, answer]);
    expect(ending).toMatchObject({ output: 'Sun' });
    expect(requests.map((request) => countOf(looks.signature, request))).toEqual([0, 1, 0, 0]);
  });

  test.each([
    ['anthropic', { tool_choice: { type: 'none' } }],
    ['google', { toolConfig: { functionCallingConfig: { mode: 'NONE' } } }],
    ['bedrock', { toolConfig: { toolChoice: { auto: {} } } }],
  ])('the last answer of %s keeps its tools, instructions and results', async (provider, choice) => {
    const { ending, requests } = await run(provider, [looks, answer], {}, { limits: { modelCalls: 2 } });
    const prefix = (request) => [
      request.system ?? request.systemInstruction,
      request.tools ?? request.toolConfig.tools,
    ];
    expect(ending).toMatchObject({ status: 'stopped', output: 'Sun' });
    expect(requests[1]).toMatchObject(choice);
    expect(prefix(requests[1])).toEqual(prefix(requests[0]));
    expect(countOf('"dry"', requests[1])).toBe(1);
  });
});

describe('prompt caching', () => {
  const ownControl = { params: { providerOptions: { anthropic: { cacheControl: { type: 'ephemeral', ttl: '1h' } } } } };
  test.each([
    ['anthropic', {}, {}, [2, 3]],
    ['bedrock', {}, {}, [2, 3]],
    ['anthropic', { cache: false }, {}, [0, 0]],
    ['anthropic', ownControl, {}, [1, 1]],
    ['bedrock', {}, { id: 'meta.llama3-70b-instruct-v1:0' }, [0, 0]],
    ['bedrock', {}, { id: 'anthropic.claude-3-haiku-20240307-v1:0' }, [0, 0]],
  ])('%s with %j and %j gets %j marks', async (provider, options, settings, marks) => {
    const { requests } = await run(provider, [looks, answer], options, {}, settings);
    expect(requests.map((request) => countOf(/cache_control|cachePoint/, request))).toEqual(marks);
  });

  test('a lone question is not written to the cache', async () => {
    const { complete, requests } = setUp('anthropic', answer);
    await complete();
    expect(countOf('cache_control', requests[0].messages)).toBe(0);
  });

  test('reads and writes are charged at their own rates', async () => {
    const { ending } = await run('anthropic', [answer]);
    expect(ending.usage.costUsd * 1e6).toBeCloseTo(10 * 3 + 60 * 0.3 + 30 * 3.75 + 7 * 15);
    const written = { inputTokens: 1000, cachedTokens: 0, cacheWriteTokens: 1000, outputTokens: 0 };
    const { cost } = aiSdk(server.add('anthropic', []).model);
    expect(cost({ ...written, hourCacheWriteTokens: 1000 })).toBeCloseTo(0.006, 6);
  });
});

describe('options', () => {
  test.each([
    ['anthropic', 'anthropic'],
    ['google', 'gcp.gemini'],
    ['bedrock', 'aws.bedrock'],
  ])('%s is traced as %s, and has a listed window', (name, provider) => {
    expect(aiSdk(server.add(name, []).model)).toMatchObject({ provider, contextWindow: expect.any(Number) });
  });

  test('the general options and the call settings apply', async () => {
    const general = { timeout: '2s', retry: { attempts: 2 }, contextWindow: 9, requestsPerSecond: 3 };
    expect(aiSdk(server.add('google', []).model, general)).toMatchObject({
      timeoutMs: 2000,
      retry: { attempts: 2 },
      contextWindow: 9,
      requestsPerSecond: 3,
    });
    const { complete, requests } = setUp('anthropic', answer, {
      params: { maxOutputTokens: 50, toolChoice: 'required' },
    });
    await complete({ tools: [weather], params: { temperature: 0 } });
    expect(requests[0]).toMatchObject({ max_tokens: 50, temperature: 0, tool_choice: { type: 'any' } });
  });

  test('what cannot work is refused by name', () => {
    const { model } = server.add('anthropic', []);
    expect(() => aiSdk('anthropic/claude')).toThrow(/expected a language model/);
    expect(() => aiSdk(model, { apiKey: 'k' })).toThrow(/unknown option "apiKey"/);
    expect(() => aiSdk(model, { params: { prompt: [] } })).toThrow(/"prompt"/);
    expect(() => aiSdk(model, { params: { max_tokens: 9 } })).toThrow(/"max_tokens".*maxOutputTokens/);
  });

  const ofVersion = (specificationVersion, result) => ({
    specificationVersion,
    provider: 'homemade',
    modelId: 'm',
    doGenerate: async () => ({ content: [{ type: 'novelty' }, { type: 'text', text: 'Sun' }], ...result }),
    doStream() {},
  });

  test('a newer specification is read, whatever parts it adds', async () => {
    const model = ofVersion('v9', { finishReason: { unified: 'stop' }, usage: {} });
    expect(await completer(model).complete()).toEqual({ text: 'Sun', calls: [] });
  });

  test('version 2 is read, with its cache counted as input, and version 1 is refused', async () => {
    const model = ofVersion('v2', {
      finishReason: 'length',
      usage: { inputTokens: 10, outputTokens: 7, totalTokens: 17, cachedInputTokens: 60 },
      providerMetadata: { anthropic: { cacheCreationInputTokens: 30 } },
    });
    expect(await completer(model).complete()).toMatchObject({
      flaw: { type: 'cut_off' },
      usage: { inputTokens: 100, cachedTokens: 60, cacheWriteTokens: 30, outputTokens: 7 },
    });
    expect(() => aiSdk(ofVersion('v1', {}))).toThrow(/upgrade the provider/);
  });
});
