import { AzureOpenAI, OpenAI } from 'openai';
import { openai } from '../../src/models/openai/openai';
import { ask, completion, failure, startModelServer, text, toolCall } from '../support/model-server';

let server;
beforeAll(async () => (server = await startModelServer()));
afterAll(() => server.close());
beforeEach(() => jest.replaceProperty(process, 'env', {}));
afterEach(() => jest.restoreAllMocks());

const user = (content) => ({ role: 'user', content });
const result = (content) => ({ role: 'tool', content });
const calling = (...names) => ({ role: 'assistant', content: '', calls: names.map((name) => ({ name, args: {} })) });
const weather = { name: 'weather', description: 'Look outside.', parameters: { type: 'object' } };

/** A reply as the transcript keeps it, with a result for each call. */
const stored = ({ text, calls, native }) => [
  {
    role: 'assistant',
    content: text,
    calls: calls.map((call) => ({ name: call.name, args: JSON.parse(call.arguments) })),
    native: native && JSON.parse(JSON.stringify(native)),
  },
  ...calls.map(() => result('ok')),
];

function setUp(replies, options = {}, name = undefined) {
  const scripted = server.add([replies].flat(), name);
  const model = openai(scripted.name, { ...(!('client' in options) && { baseURL: server.url }), ...options });
  const deltas = [];
  const complete = (request = {}, signal = new AbortController().signal) =>
    model.complete(
      { instructions: 'Be brief.', messages: [user('Hello')], tools: [], ...request },
      { signal, onText: (delta) => deltas.push(delta) },
    );
  return { complete, deltas, requests: scripted.requests, name: scripted.name };
}
const replyTo = (reply, options = {}) => setUp(reply, options).complete();
const errorOf = (reply, options = {}) => replyTo(reply, options).catch((error) => error);

const SSE = { 'content-type': 'text/event-stream' };
const sse = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
const streamOf = (events, end = 'data: [DONE]\n\n') => ({ headers: SSE, body: sse(events) + end });
const delta = (delta, finish_reason = null) => ({ choices: [{ delta, finish_reason }] });
const piece = (index, id, name, args) => delta({ tool_calls: [{ index, id, function: { name, arguments: args } }] });
const stream = { stream: true };

describe('options', () => {
  test.each([
    [{ baseUrl: 'http://localhost' }, /unknown option "baseUrl".*baseURL/],
    [{ baseURL: 'localhost:11434' }, /baseURL: expected a URL/],
    [{ params: { tools: [], stream: true } }, /"tools", "stream"/],
    [{ api: 'responses', params: { store: true } }, /"store"/],
    [{ price: { input: -1, output: 1 } }, /price\.input/],
    [{ timeout: '30' }, /timeout: expected a duration/],
    [{ client: {} }, /client: expected a client/],
    [{ client: { post() {} }, apiKey: 'k' }, /on the client/],
  ])('%j is refused by name', (options, message) => {
    expect(() => openai('m', options)).toThrow(message);
  });

  test('an attempt has five minutes, and there are four', () => {
    expect(openai('m')).toMatchObject({ timeoutMs: 300_000, retry: { attempts: 4, initialMs: 1000, maxMs: 60_000 } });
    const model = openai('m', { timeout: '2s', retry: { attempts: 2 }, requestsPerSecond: 0.5 });
    expect(model).toMatchObject({ timeoutMs: 2000, retry: { attempts: 2 }, requestsPerSecond: 0.5 });
  });

  test('the environment is read at first use', async () => {
    const { complete, requests } = setUp(text('Hi'), { baseURL: undefined });
    Object.assign(process.env, { OPENAI_BASE_URL: server.url, OPENAI_API_KEY: 'late-key' });
    await complete();
    expect(requests[0].headers.authorization).toBe('Bearer late-key');
  });

  test('a custom address needs no key and is sent none', async () => {
    const { complete, requests } = setUp(text('Hi'));
    await complete();
    expect(requests[0].headers).not.toHaveProperty('authorization');
  });

  test('with no key and no address, the error says what to set and nothing is sent', async () => {
    const fetch = jest.spyOn(globalThis, 'fetch').mockRejectedValue(new Error('unexpected'));
    const error = await errorOf(text('Hi'), { baseURL: undefined });
    expect(error).toMatchObject({ kind: 'auth', message: expect.stringMatching(/OPENAI_API_KEY.*OPENAI_BASE_URL/) });
    expect(fetch).not.toHaveBeenCalled();
  });

  test('credentials in an address are refused without being repeated', async () => {
    process.env.OPENAI_BASE_URL = server.url.replace('//', '//ann:tulip77@');
    const { kind, message } = await errorOf(text('Hi'), { baseURL: undefined });
    expect([kind, message]).toEqual(['bad_request', expect.stringMatching(/OPENAI_BASE_URL.*credentials/)]);
    expect(message).not.toContain('tulip77');
  });

  test('params are sent, a request’s win, and those about tools need tools', async () => {
    const params = { temperature: 1, seed: 3, tool_choice: 'required', parallel_tool_calls: false };
    const { complete, requests } = setUp(text('Hi'), { params });
    await complete({ tools: [weather], params: { temperature: 0 } });
    await complete();
    expect(requests[0]).toMatchObject({ ...params, temperature: 0, tools: [{ type: 'function', function: weather }] });
    expect(Object.keys(requests[1]).filter((key) => key.includes('tool'))).toEqual([]);
    await expect(complete({ params: { model: 'other' } })).rejects.toMatchObject({ kind: 'bad_request' });
  });

  test('a user’s own client is used with its retries off', async () => {
    const client = new OpenAI({ baseURL: server.url, apiKey: 'own-key', maxRetries: 5 });
    const { complete, requests } = setUp(failure(503, { message: 'Down for own-key.' }), { client });
    await expect(complete()).rejects.toMatchObject({ kind: 'transient', message: '503 Down for [hidden].' });
    expect(requests).toHaveLength(1);
  });

  test('an Azure client addresses the model as a deployment', async () => {
    const client = new AzureOpenAI({ baseURL: server.url, apiKey: 'azure-key', apiVersion: '2031-01-01' });
    const { complete, requests, name } = setUp(text('Hi'), { client });
    await complete();
    expect(requests[0].url).toBe(`/v1/deployments/${name}/chat/completions?api-version=2031-01-01`);
    expect(requests[0].headers['api-key']).toBe('azure-key');
  });
});

describe('known hosts', () => {
  const [OPENAI, OPENROUTER] = ['https://api.openai.com/v1', 'https://openrouter.ai/api/v1'];

  /** The client takes itself for one of `baseURL`, and all that it sends goes to the loopback server. */
  async function sentTo(baseURL, name, options = {}, tools = [weather]) {
    const local = (url, init) => fetch(server.url + String(url).slice(baseURL.length), init);
    const client = new OpenAI({ baseURL, apiKey: 'unused', fetch: local });
    const { complete, requests } = setUp({ body: { ...text('Hi').body, output: [] } }, { client, ...options }, name);
    await complete({ tools });
    return requests[0];
  }

  test.each([
    ['responses', OPENAI, 'gpt-6-luna', {}],
    ['responses', 'https://eu.api.openai.com/v1', 'gpt-5.6-terra', {}],
    ['responses', OPENAI, 'gpt-5.10', {}],
    ['responses', OPENAI, 'gpt-5.5-pro', {}],
    ['responses', OPENAI, 'gpt-5.4', { params: { reasoning_effort: 'low' } }],
    ['chat/completions', OPENAI, 'gpt-5.4', {}],
    ['chat/completions', OPENAI, 'gpt-4o', {}],
    ['chat/completions', OPENAI, 'gpt-6-luna', { params: { reasoning_effort: 'none' } }],
    ['chat/completions', OPENAI, 'gpt-6-luna', { api: 'chat' }],
    ['chat/completions', 'https://api.openai.com.example/v1', 'gpt-6-luna', {}],
  ])('tools go to /%s at %s for %s with %j', async (path, baseURL, name, options) => {
    expect((await sentTo(baseURL, name, options)).url).toBe(`/v1/${path}`);
  });

  test('params for Chat Completions follow a request to Responses, and one without tools stays', async () => {
    const params = { reasoning_effort: 'low', max_completion_tokens: 99 };
    const moved = await sentTo(OPENAI, 'gpt-6-luna', { params });
    expect(moved).toMatchObject({ reasoning: { effort: 'low' }, max_output_tokens: 99 });
    expect(Object.keys(moved).filter((key) => key in params)).toEqual([]);
    expect(await sentTo(OPENAI, 'gpt-6-luna', { params }, [])).toMatchObject({
      url: '/v1/chat/completions',
      ...params,
    });
  });

  test.each([
    [{ type: 'ephemeral' }, OPENROUTER, 'anthropic/claude-sonnet-4.6', {}],
    [undefined, OPENROUTER, 'anthropic/claude-sonnet-4.6', { cache: false }],
    [undefined, OPENROUTER, 'qwen/qwen3', {}],
    [undefined, 'https://proxy.example/v1', 'claude-sonnet-4-6', {}],
  ])('cache_control is %j at %s for %s with %j', async (expected, baseURL, name, options) => {
    expect((await sentTo(baseURL, name, options)).cache_control).toEqual(expected);
  });

  test.each([
    [undefined, 'openai'],
    [OPENROUTER, 'openrouter'],
    ['https://api.mistral.ai/v1', 'mistral_ai'],
    ['http://localhost:11434/v1', 'openai'],
  ])('the provider at %s is %s', (baseURL, provider) => {
    expect(openai('m', { baseURL }).provider).toBe(provider);
  });
});

describe('prices', () => {
  const tokens = { inputTokens: 100_000, cachedTokens: 40_000, outputTokens: 10_000 };

  test('a listed model has a price and a context window, also behind a proxy', () => {
    for (const model of [openai('gpt-4o'), openai('gpt-4o-2024-08-06', { baseURL: server.url })]) {
      expect(model.cost(tokens)).toBeCloseTo(0.15 + 0.05 + 0.1);
      expect(model.contextWindow).toBe(128_000);
    }
  });

  test('the address picks the provider’s price list', () => {
    expect(openai('openai/gpt-4o', { baseURL: 'https://openrouter.ai/api/v1' }).cost(tokens)).toBeGreaterThan(0.2);
  });

  test.each([
    ['chat', false],
    ['chat', true],
    ['responses', false],
  ])('cache writes and the tier that served are read (%s, streamed: %s)', async (api, stream) => {
    const usage = { input_tokens: 90, output_tokens: 1, input_tokens_details: { cache_write_tokens: 70 } };
    const body = { ...text('Hi').body, output: [], usage, service_tier: 'flex' };
    const reply = stream ? streamOf([{ ...body, ...delta({ content: 'Hi' }) }]) : { body };
    expect((await replyTo(reply, { api, stream })).usage).toMatchObject({ cacheWriteTokens: 70, serviceTier: 'flex' });
  });

  test('cache writes and service tiers have their own rates', () => {
    const { cost } = openai('gpt-6-sol');
    const prompt = { inputTokens: 100_000, cachedTokens: 0, outputTokens: 0 };
    expect(cost({ ...prompt, cacheWriteTokens: 100_000 }) / cost(prompt)).toBeCloseTo(1.25);
    const ratios = ['flex', 'priority', 'unheard-of'].map(
      (serviceTier) => cost({ ...prompt, serviceTier }) / cost(prompt),
    );
    expect(ratios).toEqual([0.5, 2, 1]);
    const own = openai('homemade', { price: { input: 10, output: 0, cacheWrite: 30 } });
    expect(own.cost({ ...prompt, cacheWriteTokens: 50_000 })).toBe(2);
  });

  test('an unlisted model has neither, unless they are given', () => {
    expect([openai('homemade').cost(tokens), openai('homemade').contextWindow]).toEqual([undefined, undefined]);
    const model = openai('homemade', { price: { input: 10, output: 20, cachedInput: 1 }, contextWindow: 8000 });
    expect([model.cost(tokens), model.contextWindow]).toEqual([0.84, 8000]);
    expect(openai('gpt-4o', { price: { input: 10, output: 20 } }).cost(tokens)).toBe(1.2);
  });
});

describe('replies', () => {
  test('an answer has its text and usage, and nothing to keep', async () => {
    const usage = { inputTokens: 50, cachedTokens: 0, outputTokens: 10 };
    expect(await replyTo(completion({ content: 'Hi', refusal: '' }))).toEqual({ text: 'Hi', calls: [], usage });
  });

  test('of a list of parts, only the text is the answer', async () => {
    const content = [{ type: 'thinking', text: 'hm' }, { type: 'text', text: 'Sun' }, { text: 'ny' }];
    expect((await replyTo(completion({ content }))).text).toBe('Sunny');
  });

  const spread = [
    { content: 'Looking.' },
    { content: 'Looking.', tool_calls: [toolCall('weather', { day: 1 })] },
    { content: 'And more.', tool_calls: [toolCall('weather', { day: 1 }), toolCall('weather', { day: 2 })] },
  ];
  test.each([
    ['whole', { body: { choices: spread.map((message) => ({ message })) } }],
    ['streamed', streamOf(spread.map((delta, index) => ({ choices: [{ index, delta }] })))],
    ['in one event', streamOf([{ choices: spread.map((message, index) => ({ index, message })) }])],
  ])('every choice counts, and what it repeats counts once: %s', async (_, reply) => {
    expect(await replyTo(reply)).toMatchObject({
      text: 'Looking.\n\nAnd more.',
      calls: [{ arguments: '{"day":1}' }, { arguments: '{"day":2}' }],
    });
  });

  test('a call in the older field, and a refusal among the parts, are not lost', async () => {
    const function_call = { name: 'weather', arguments: '{}' };
    const pieces = [{ name: 'weather', arguments: '{' }, { arguments: '}' }];
    expect((await replyTo(completion({ function_call }))).calls).toEqual([function_call]);
    const streamed = streamOf(pieces.map((function_call) => delta({ function_call })));
    expect((await replyTo(streamed)).calls).toEqual([function_call]);
    const refused = await replyTo(completion({ content: [{ type: 'refusal', refusal: 'Not that.' }] }));
    expect(refused.flaw).toEqual({ type: 'refused', message: 'Not that.' });
  });

  test('a long integer keeps its digits in text, and from an object it stays an unsafe number', async () => {
    const args = '{"id":9007199254740993123}';
    for (const reply of [ask('f', args), streamOf([piece(0, 'a', 'f', args)])]) {
      expect((await replyTo(reply)).calls[0].arguments).toBe(args);
      const asObject = (typeof reply.body === 'string' ? reply.body : JSON.stringify(reply.body)).replace(
        JSON.stringify(args),
        args,
      );
      expect((await replyTo({ ...reply, body: asObject })).calls[0].arguments).toEqual(JSON.parse(args));
    }
  });

  test('calls are passed on as they came, whatever the finish reason', async () => {
    const tool_calls = [{ function: { name: 'a b', arguments: { n: 1 } } }, toolCall('weather', '{"ci'), {}];
    expect((await replyTo(completion({ tool_calls }, 'stop'))).calls).toEqual([
      { name: 'a b', arguments: { n: 1 } },
      { name: 'weather', arguments: '{"ci' },
      { name: '', arguments: undefined },
    ]);
  });

  test.each([
    [null, undefined],
    [{ prompt_tokens: 0, completion_tokens: 0 }, undefined],
    [{ prompt_tokens: 9, completion_tokens: 2, prompt_tokens_details: { cached_tokens: 4 } }, [9, 4, 2]],
    [{ prompt_tokens: 9, completion_tokens: 2, prompt_cache_hit_tokens: 40 }, [9, 9, 2]],
    [{ prompt_tokens: 9, completion_tokens: 2, total_tokens: 30 }, [9, 0, 21]],
    [{ prompt_tokens: 9, completion_tokens: 2, cached_tokens: 6 }, [9, 6, 2]],
    [{ prompt_tokens: 9, completion_tokens: 2, cached_tokens: 6, prompt_tokens_details: {} }, [9, 6, 2]],
    [{ prompt_tokens: 9, completion_tokens: 2, cache_read_input_tokens: 5 }, [9, 5, 2]],
  ])('usage %j counts as %j', async (reported, counts) => {
    const { usage } = await replyTo(completion({ content: 'Hi' }, 'stop', reported));
    expect(usage && [usage.inputTokens, usage.cachedTokens, usage.outputTokens]).toEqual(counts);
  });

  const rejection = { code: 'tool_use_failed', type: 'invalid_request_error', failed_generation: '<call weather' };
  test.each([
    ['cut_off', /output tokens/, completion({ content: 'It is' }, 'length')],
    ['refused', /Not that/, completion({ refusal: 'Not that.' })],
    ['filtered', /content filter/, completion({}, 'content_filter')],
    ['filtered', /No\./, failure(400, { code: 'content_filter' })],
    ['malformed', /<call weather/, failure(400, rejection)],
    ['malformed', /<call weather/, streamOf([delta({ content: '' }), { error: rejection }])],
    ['malformed', /tool call/, completion({}, 'function_call_filter: MALFORMED_FUNCTION_CALL')],
  ])('a reply is flawed as %s, saying %s', async (type, message, reply) => {
    expect((await replyTo(reply)).flaw).toEqual({ type, message: expect.stringMatching(message) });
  });
});

describe('failures', () => {
  const saying = (message, status = 400) => failure(status, { message, type: 'invalid_request_error' });
  const tooLarge = { code: 'rate_limit_exceeded', message: 'Request too large for m: Limit 30, Requested 41.' };
  const inside = (error) => ({ body: { error } });

  test.each([
    ['a 401', 'auth', failure(401)],
    ['a 403', 'auth', failure(403)],
    ['a 402', 'quota', failure(402)],
    ['a spent quota', 'quota', failure(429, { code: 'insufficient_quota' })],
    ['a 404', 'unknown_model', failure(404)],
    ['a 400 for a missing model', 'unknown_model', failure(400, { code: 'model_not_found' })],
    ['a 422', 'bad_request', failure(422)],
    ['a 400 that talks of rate limits', 'bad_request', saying('rate limit timeout, try again')],
    ['a 408', 'transient', failure(408)],
    ['a 409', 'transient', failure(409)],
    ['a proxy’s error page', 'transient', { status: 502, body: '<h1>Bad gateway</h1>' }],
    ['a dropped connection', 'transient', (response) => response.destroy()],
    ['a page inside a 200', 'transient', { body: '<h1>Sign in</h1>' }],
    ['an empty 200', 'transient', { body: '' }],
    ['a null', 'transient', { body: 'null' }],
    ['no choices', 'transient', { body: { choices: [] } }],
    ['a finish reason of error', 'transient', completion({ content: 'It is' }, 'error')],
    ['an error inside a choice', 'transient', { body: { choices: [{ message: {}, error: { code: 502 } }] } }],
    ['a vague error inside a 200', 'transient', inside('Oops')],
    ['a 429 inside a 200', 'rate_limited', inside({ code: 429 })],
    ['a 401 inside a 200', 'auth', inside({ code: '401' })],
    ['an overflow inside a 200', 'context_overflow', inside({ message: 'prompt is too long' })],
    ['an overflow code', 'context_overflow', failure(400, { code: 'context_length_exceeded' })],
    ['a 413', 'context_overflow', { status: 413, body: '' }],
    ['llama.cpp’s overflow', 'context_overflow', saying('request exceeds the available context size', 500)],
    ['Anthropic’s overflow', 'context_overflow', saying('prompt is too long: 9 tokens > 8 maximum')],
    ['vLLM’s bare error', 'context_overflow', { status: 400, body: { message: 'maximum context length is 8' } }],
    ['Gemini’s list', 'context_overflow', { status: 400, body: [saying('input token count (9) exceeds 8').body] }],
    ['more than a minute’s tokens', 'context_overflow', failure(429, tooLarge)],
    ['the same as a 413', 'context_overflow', failure(413, tooLarge)],
    ['a 413 that throttles', 'rate_limited', failure(413, { code: 'rate_limit_exceeded' })],
    ['a 429 that sounds like overflow', 'rate_limited', saying('Reduce the length of the messages.', 429)],
  ])('%s is %s, after one request', async (_, kind, reply) => {
    const { complete, requests } = setUp(reply);
    await expect(complete()).rejects.toMatchObject({ name: 'ModelError', kind });
    expect(requests).toHaveLength(1);
  });

  test('Retry-After is passed on', async () => {
    expect((await errorOf(failure(429, {}, { 'retry-after': '7' }))).retryAfterMs).toBe(7000);
  });

  const limit = (what, left, reset) => ({
    [`x-ratelimit-remaining-${what}`]: left,
    [`x-ratelimit-reset-${what}`]: reset,
  });
  test.each([
    [1_500, { message: 'Slow down. Please try again in 1.5s. See the docs.' }, {}],
    [250, { message: 'Try again in 250ms.' }, {}],
    [90_000, { message: 'Try again in 1m30s.' }, {}],
    [6_000, { message: 'Please retry after 6 seconds.' }, {}],
    [37_000, { details: [{ retryDelay: '37s' }] }, {}],
    [2_000, { message: 'Try again in 9s.' }, { 'retry-after': '2' }],
    [4_000, {}, { ...limit('requests', '0', '4s'), ...limit('tokens', '900', '6m0s') }],
    [800, {}, { ...limit('requests', '12', '1h2m'), ...limit('tokens', '900', '800ms') }],
    [3_000, {}, { 'x-ratelimit-reset': '3' }],
    [undefined, { message: 'Try again in a while.' }, { 'x-ratelimit-reset': 'soon' }],
  ])('a wait of %s ms is read from %j and %j', async (wait, error, headers) => {
    expect((await errorOf(failure(429, error, headers))).retryAfterMs).toBe(wait);
  });

  test('a reset can be a point in time, and counts only for a rate limit', async () => {
    const at = Date.now() + 50_000;
    for (const reset of [String(at), String(at / 1000), new Date(at).toISOString()]) {
      const headers = { 'x-ratelimit-reset': reset };
      expect((await errorOf(failure(429, {}, headers))).retryAfterMs).toBeCloseTo(50_000, -4.5);
      expect((await errorOf(failure(500, {}, headers))).retryAfterMs).toBeUndefined();
    }
  });

  test.each(["Invalid 'tools': array too long.", 'At most 1 function declarations can be specified.'])(
    'for "%s", the error counts the tools and says what to do',
    async (message) => {
      const tools = [weather, { ...weather, name: 'tides' }];
      await expect(setUp(saying(message)).complete({ tools })).rejects.toMatchObject({
        kind: 'bad_request',
        message: expect.stringMatching(/^The agent offers 2 tools, more than this provider takes.*allowTools/),
      });
    },
  );

  test('a server that is down is named', async () => {
    const gone = await startModelServer();
    await gone.close();
    const { kind, message } = await errorOf(text('Hi'), { baseURL: gone.url });
    expect([kind, message]).toEqual(['transient', expect.stringMatching(/127\.0\.0\.1.*ECONNREFUSED/)]);
  });

  test.each([
    [401, 'OPENAI_API_KEY'],
    [404, '/v1'],
  ])('a %i names the setting to check', async (status, setting) => {
    expect((await errorOf(failure(status))).message).toContain(setting);
  });

  test('a message is short and holds no part of an echoed key', async () => {
    const apiKey = 'sk-QQQQQQQQQQQQQQQQ';
    const echo = `${apiKey} `.repeat(5000);
    for (const reply of [failure(401, { message: echo }), { body: echo }]) {
      const { message } = await errorOf(reply, { apiKey });
      expect(message).toMatch(/^[^Q]{700,801}$/);
    }
  });

  test.each([
    ['headers', () => {}],
    ['a body', (response) => response.writeHead(200).write('{"choices"')],
    ['an error’s body', (response) => response.writeHead(500).write('{')],
    ['a stream', (response) => response.writeHead(200, SSE).write(sse([delta({ content: 'Hi' }, 'stop')]))],
  ])('an abort ends the wait for %s with its reason, and hangs up', async (_, stall) => {
    const controller = new AbortController();
    const reason = new Error('Time is up.');
    let closed;
    const { complete } = setUp((response) => {
      closed = new Promise((resolve) => response.on('close', resolve));
      stall(response);
      setTimeout(() => controller.abort(reason), 30);
    });
    await expect(complete({}, controller.signal)).rejects.toBe(reason);
    await closed;
  });
});

describe('what goes back', () => {
  const idsIn = ({ messages }) => messages.flatMap(({ tool_calls = [] }) => tool_calls.map(({ id }) => id));
  const thoughts = {
    reasoning_content: 'look first',
    reasoning: 'look',
    reasoning_details: [{ type: 'reasoning.encrypted', data: 'opaque' }],
    extra_content: { vendor: 'a' },
    thought_signature: 'signed',
  };
  const call = { ...toolCall('weather', { city: 'Oslo' }), extra_content: { vendor: 'b' } };
  const thinking = { content: 'Checking.', tool_calls: [call], ...thoughts };

  test('the author gets its ids, reasoning and signatures, which are kept without text or arguments', async () => {
    const { complete, requests } = setUp(completion(thinking));
    const reply = await complete();
    await complete({ messages: [user('Hello'), ...stored(reply)] });
    expect(JSON.stringify(reply.native)).not.toMatch(/Checking|Oslo|127\.0/);
    expect(requests[1].messages).toEqual([
      { role: 'system', content: 'Be brief.' },
      user('Hello'),
      { role: 'assistant', ...thinking },
      { role: 'tool', tool_call_id: call.id, content: 'ok' },
    ]);
  });

  test('another model, or the same name at another address, gets none of them', async () => {
    const author = setUp(completion(thinking));
    const messages = [user('Hello'), ...stored(await author.complete())];
    for (const other of [setUp(text('Hi')), setUp(text('Hi'), { baseURL: `${server.url}/b` }, author.name)]) {
      await other.complete({ messages });
      const tool_calls = [{ id: expect.stringMatching(/^[a-z\d]{9}$/), type: 'function', function: call.function }];
      expect(other.requests[0].messages[2]).toEqual({ role: 'assistant', content: 'Checking.', tool_calls });
    }
  });

  test('missing, illegal and reused ids are replaced, the same way in every request', async () => {
    const tool_calls = ['', 'call00000', 'not legal', 'same', 'same'].map((id) => ({ ...toolCall('weather'), id }));
    const { complete, requests } = setUp(completion({ tool_calls }));
    const step = stored(await complete());
    await complete({ messages: step });
    await complete({ messages: [...step, ...step] });
    expect(idsIn(requests[1])).toEqual(['call00000', 'call00001', 'call00002', 'same', 'call00003']);
    expect(idsIn(requests[2]).slice(0, 5)).toEqual(idsIn(requests[1]));
    expect(new Set(idsIn(requests[2])).size).toBe(10);
  });

  test.each(['chat', 'responses'])('roles take turns and no result is blank (%s)', async (api) => {
    const { complete, requests } = setUp({ body: { ...text('Hi').body, output: [] } }, { api });
    const said = (content) => ({ role: 'assistant', content });
    await complete({
      instructions: '',
      messages: [said('A'), user('B'), user('C'), said('D'), calling('e'), result(' '), user('F')],
    });
    const sent = (requests[0].messages ?? requests[0].input).map(({ content, output }) => content ?? output);
    expect(sent).toEqual(['(go on)', 'A', 'B', '(paused)', 'C', 'D', '(go on)', undefined, '(empty)', '(paused)', 'F']);
  });

  test('empty messages and half characters become valid', async () => {
    const { complete, requests } = setUp(text('Hi'));
    const cut = { role: 'assistant', content: '', calls: [{ name: 'a', args: { half: '\ud83d', path: '\\ud800' } }] };
    await complete({ instructions: '', messages: [user(''), calling(), user('\ud83d'), cut, result('\ude00')] });
    const { messages } = requests[0];
    expect(messages.map(({ content }) => content)).toEqual(['(empty)', '(empty)', '\ufffd', null, '\ufffd']);
    expect(JSON.parse(messages[3].tool_calls[0].function.arguments)).toEqual({ half: '\ufffd', path: '\\ud800' });
  });
});

describe('streams', () => {
  test('text is given as it comes, and usage is asked for and counted', async () => {
    const usage = { prompt_tokens: 7, completion_tokens: 3 };
    const events = [{ choices: [] }, delta({ content: 'Sun' }), {}, delta(null), delta({ content: 'ny' }, 'stop')];
    const { complete, deltas, requests } = setUp(streamOf([...events, { choices: [], usage }]), stream);
    expect(await complete()).toMatchObject({ text: 'Sunny', usage: { inputTokens: 7, outputTokens: 3 } });
    expect(deltas).toEqual(['Sun', 'ny']);
    expect(requests[0]).toMatchObject({ stream: true, stream_options: { include_usage: true } });
  });

  test('params can leave stream_options out', async () => {
    const { complete, requests } = setUp(text('Hi'), { ...stream, params: { stream_options: undefined } });
    await complete();
    expect(requests[0]).not.toHaveProperty('stream_options');
  });

  test('a server that refuses stream_options is asked again without, and from then on', async () => {
    const refusal = { status: 422, body: { detail: [{ loc: ['body', 'stream_options'], msg: 'Not permitted.' }] } };
    const { complete, requests } = setUp([refusal, text('Hi')], stream);
    expect([(await complete()).text, (await complete()).text]).toEqual(['Hi', 'Hi']);
    expect(requests.map((request) => 'stream_options' in request)).toEqual([true, false, false]);
  });

  test('a character split between packets arrives whole, and [DONE] ends an open connection', async () => {
    const bytes = Buffer.from(`: hello\n\n${streamOf([delta({ content: '☀' })]).body}`);
    const middle = bytes.indexOf('☀') + 1;
    const split = (response) => {
      response.writeHead(200, SSE).write(bytes.subarray(0, middle));
      setTimeout(() => response.write(bytes.subarray(middle)), 20);
    };
    expect((await replyTo(split, stream)).text).toBe('☀');
  });

  test.each([
    ['no [DONE]', streamOf([delta({ content: 'Hi' }, 'stop')], '')],
    ['an unclosed last event', streamOf([delta({ content: 'Hi' })], 'data: [DONE]')],
    ['the wrong content type', { ...streamOf([delta({ content: 'Hi' })]), headers: { 'content-type': 'text/plain' } }],
    ['one JSON body in its place', text('Hi')],
  ])('a stream with %s is read', async (_, reply) => {
    expect((await replyTo(reply, stream)).text).toBe('Hi');
  });

  const [one, two, none] = ['{"n":1}', '{"n":2}', undefined];
  test.each([
    ['interleaved', [0, 'a', 'f', '{"n"'], [1, 'b', 'f', '{"n"'], [0, none, none, ':1}'], [1, none, none, ':2}']],
    ['at one index', [0, 'a', 'f', ''], [0, none, none, one], [0, 'b', 'f', '{"n"'], [0, '', '', ':2}']],
    ['with no index', [none, 'a', 'f', '{"n"'], [none, 'b', 'f', two], [none, 'a', none, ':1}']],
    ['with no index or id', [none, none, 'f', one], [none, none, 'f', two]],
    ['with one id', [0, 'a', 'f', one], [1, 'a', 'f', two]],
    ['with the name in each piece', [0, 'a', 'f', '{"n"'], [0, 'a', 'f', ':1}'], [0, 'a', 'f', ''], [1, 'b', 'f', two]],
    ['one of them repeated whole', [0, 'a', 'f', one], [0, 'a', 'f', one], [1, 'b', 'f', two]],
    ['with objects for arguments', [0, 'a', 'f', { n: 1 }], [1, 'b', 'f', { n: 2 }]],
  ])('two calls, %s, are two calls', async (_, ...pieces) => {
    const { calls } = await replyTo(streamOf(pieces.map((each) => piece(...each))), stream);
    expect(calls).toEqual([one, two].map((args) => ({ name: 'f', arguments: args })));
  });

  test('reasoning goes back whole, with its signature', async () => {
    const detail = (fields) => delta({ reasoning_details: [{ type: 'reasoning.text', index: 0, ...fields }] });
    const thought = [delta({ reasoning_content: 'lo' }), delta({ reasoning_content: 'ok' })];
    const details = [detail({ text: 'lo' }), detail({ text: 'ok' }), detail({ signature: 'signed' })];
    const { complete, requests } = setUp(streamOf([...thought, ...details, piece(0, 'a', 'f', one)]), stream);
    await complete({ messages: [user('Hello'), ...stored(await complete())] });
    expect(requests[1].messages[2]).toMatchObject({
      reasoning_content: 'look',
      reasoning_details: [{ text: 'look', signature: 'signed' }],
    });
  });

  const half = [delta({ content: 'It is' })];
  test.each([
    ['ends early', streamOf(half, '')],
    ['ends inside an event', streamOf(half, 'data: {"choi')],
    ['is empty', streamOf([])],
    ['holds an error', streamOf([...half, { error: { message: 'Busy.' } }])],
    ['holds an error event', streamOf(half, 'event: error\ndata: Busy.\n\ndata: [DONE]\n\n')],
    ['holds an error field', streamOf(half, 'error: {"code":500}\n\ndata: [DONE]\n\n')],
    ['is cut', (response) => response.writeHead(200, SSE).write(sse(half), () => response.destroy())],
  ])('a stream that %s is a transient failure', async (_, reply) => {
    expect((await errorOf(reply, stream)).kind).toBe('transient');
  });
});

describe('the Responses API', () => {
  const api = { api: 'responses' };
  const usage = { input_tokens: 30, output_tokens: 5, input_tokens_details: { cached_tokens: 20 } };
  const response = (output, rest = {}) => ({ body: { status: 'completed', error: null, output, usage, ...rest } });
  const reasoning = { type: 'reasoning', id: 'rs_1', encrypted_content: 'opaque', summary: [] };
  const call = { type: 'function_call', id: 'fc_1', call_id: 'call_own', name: 'weather', arguments: '{"in":"Oslo"}' };
  const message = (text, phase = 'final_answer') => ({
    type: 'message',
    id: `msg_${phase}`,
    role: 'assistant',
    status: 'completed',
    phase,
    content: [{ type: 'output_text', text, annotations: [] }],
  });
  async function echoOf(output, change = {}) {
    const { complete, requests } = setUp(response(output), api);
    const [first, ...results] = stored(await complete());
    await complete({ messages: [user('Hello'), { ...first, ...change }, ...results] });
    return requests[1].input.slice(1);
  }

  test('a request is stateless and its tools are not strict', async () => {
    const { complete, requests } = setUp(response([message('Checking.'), call]), api);
    expect(await complete({ tools: [weather] })).toMatchObject({
      text: 'Checking.',
      calls: [{ name: 'weather', arguments: call.arguments }],
      usage: { inputTokens: 30, cachedTokens: 20, outputTokens: 5 },
    });
    expect(requests[0]).toMatchObject({
      url: '/v1/responses',
      instructions: 'Be brief.',
      input: [user('Hello')],
      tools: [{ type: 'function', ...weather, strict: false }],
      store: false,
      include: ['reasoning.encrypted_content'],
    });
  });

  test('a model that does not reason is not asked for reasoning', async () => {
    const { complete, requests } = setUp(response([message('Hi')]), api, 'gpt-4o');
    await complete();
    expect(requests[0]).not.toHaveProperty('include');
  });

  test('the author gets its items back in order, with reasoning and phases', async () => {
    const output = [reasoning, message('Checking.', 'commentary'), call, message('Sunny.')];
    expect(await echoOf(output)).toEqual([
      ...output,
      { type: 'function_call_output', call_id: 'call_own', output: 'ok' },
    ]);
    expect(JSON.stringify((await replyTo(response(output), api)).native)).not.toMatch(/Checking|Oslo/);
  });

  test('reasoning that nothing follows, or that only the server could look up, stays behind', async () => {
    const empty = [{ type: 'message', role: 'assistant', content: '(empty)' }];
    expect(await echoOf([reasoning])).toEqual(empty);
    expect(await echoOf([reasoning, message('Hi')], { content: '' })).toEqual(empty);
    const [first] = await echoOf([{ ...reasoning, encrypted_content: null }, call]);
    expect(first).toEqual({ ...call, id: undefined });
  });

  const undecryptable = failure(400, { code: 'invalid_encrypted_content' });

  test('reasoning that cannot be decrypted is dropped for good, and newer reasoning still goes back', async () => {
    const newer = { ...reasoning, encrypted_content: 'newer' };
    const { complete, requests } = setUp([response([reasoning, call]), undecryptable, response([newer, call])], api);
    const messages = stored(await complete());
    messages.push(...stored(await complete({ messages })));
    await complete({ messages });
    const sealed = requests.map(({ input }) => input.flatMap((item) => item.encrypted_content ?? []));
    expect(sealed).toEqual([[], ['opaque'], [], ['newer']]);
  });

  test('a request is sent again without its reasoning only once, and only if it had some', async () => {
    const { complete, requests } = setUp([response([reasoning, call]), undecryptable], api);
    await expect(complete({ messages: stored(await complete()) })).rejects.toMatchObject({ kind: 'bad_request' });
    await expect(complete()).rejects.toMatchObject({ kind: 'bad_request' });
    expect(requests).toHaveLength(4);
  });

  test('text counts as plain content or as deltas alone, and so does a call that the end leaves out', async () => {
    expect((await replyTo(response([{ type: 'message', content: 'Hi' }]), api)).text).toBe('Hi');
    const events = [
      { type: 'response.output_text.delta', delta: 'Hi' },
      ...[reasoning, call].map((item) => ({ type: 'response.output_item.done', item })),
      { type: 'response.completed', response: response([reasoning]).body },
    ];
    expect(await replyTo(streamOf(events), api)).toMatchObject({ text: 'Hi', calls: [{ name: 'weather' }] });
  });

  test('a run can move between the two APIs', async () => {
    const [first, second] = [setUp(ask('weather'), {}), setUp(response([reasoning, call]), api)];
    const messages = [user('Hello'), ...stored(await first.complete())];
    messages.push(...stored(await second.complete({ messages })));
    await first.complete({ messages });
    expect(second.requests[0].input).toEqual([
      user('Hello'),
      { type: 'function_call', call_id: 'call00000', name: 'weather', arguments: '{}' },
      { type: 'function_call_output', call_id: 'call00000', output: 'ok' },
    ]);
    expect(JSON.stringify(first.requests[1])).not.toMatch(/opaque|call_own/);
  });

  const incomplete = (reason) => response([], { status: 'incomplete', incomplete_details: { reason } });
  test.each([
    ['cut_off', incomplete('max_output_tokens')],
    ['filtered', incomplete('content_filter')],
    ['refused', response([{ type: 'message', content: [{ type: 'refusal', refusal: 'Not that.' }] }])],
  ])('a response is flawed as %s', async (type, reply) => {
    expect((await replyTo(reply, api)).flaw.type).toBe(type);
  });

  const writes = (delta, output_index = 0) => ({ type: 'response.output_text.delta', delta, output_index });

  test('a stream gives text as it comes, and its items count when the end does not repeat them', async () => {
    const items = [message('One', 'commentary'), message('Two'), call];
    const done = items.map((item) => ({ type: 'response.output_item.done', item }));
    const end = { type: 'response.completed', response: response([]).body };
    const events = [writes('O'), writes('ne'), writes('Two', 1), ...done, end];
    const { complete, deltas } = setUp(streamOf(events, ''), { ...api, ...stream });
    expect(await complete()).toMatchObject({
      text: 'One\n\nTwo',
      calls: [{ name: 'weather' }],
      usage: { outputTokens: 5 },
    });
    expect(deltas).toEqual(['O', 'ne', '\n\nTwo']);
  });

  const failed = (code) => ({ type: 'response.failed', response: { error: { code, message: 'No.' } } });
  test.each([
    ['is still queued', 'transient', response([], { status: 'queued' })],
    ['ends early', 'transient', streamOf([writes('It is')])],
    ['fails in mid-stream', 'transient', streamOf([writes('It is'), failed('server_error')])],
    ['overflows in a stream', 'context_overflow', streamOf([failed('context_length_exceeded')])],
    ['is throttled in a stream', 'rate_limited', streamOf([{ type: 'error', code: 'rate_limit_exceeded' }])],
  ])('a response that %s is %s', async (_, kind, reply) => {
    expect((await errorOf(reply, api)).kind).toBe(kind);
  });
});
