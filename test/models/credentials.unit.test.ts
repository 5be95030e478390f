import { createAnthropic } from '@ai-sdk/anthropic';
import { aiSdk, defineAgent, openai } from '../../src';
import { testRun } from '../../src/testing';
import { failure, startModelServer, text } from '../support/model-server';

let server;
beforeAll(async () => (server = await startModelServer()));
afterAll(() => server.close());
beforeEach(() =>
  jest.replaceProperty(process, 'env', {
    OPENAI_BASE_URL: server.url,
    OPENAI_API_KEY: 'house-key',
    OPENAI_ORG_ID: 'house-org',
    OPENAI_CUSTOM_HEADERS: 'Authorization: Bearer house-key\nX-Gateway: house-pass',
    ANTHROPIC_API_KEY: 'house-key',
  }),
);
afterEach(() => jest.restoreAllMocks());

const message = { type: 'message', content: [{ type: 'text', text: 'Done.' }], stop_reason: 'end_turn' };
const ADAPTERS = {
  openai: { model: openai, answer: text('Done.') },
  aiSdk: {
    model: (name, options) => aiSdk((own) => createAnthropic(own)(name), { baseURL: server.url, ...options }),
    answer: { body: { ...message, usage: { input_tokens: 5, output_tokens: 1 } } },
  },
};
const keyIn = ({ headers }) => headers['x-api-key'] ?? headers.authorization?.replace('Bearer ', '');
const agentOf = (model, rest) => defineAgent({ name: 'a', instructions: 'Be brief.', model, ...rest });
const runFor = (agent, tenant) => testRun(agent, 'Go.', { context: { tenant } });

describe.each(Object.keys(ADAPTERS))('%s', (adapter) => {
  const { model, answer } = ADAPTERS[adapter];
  const scripted = (script = [answer]) => server.add(script);

  test("each run's request has its own key and address, and nothing from the environment", async () => {
    const { name, requests } = scripted();
    const agent = agentOf(
      model(name, {
        apiKey: async ({ tenant }) => `key-of-${tenant}`,
        baseURL: ({ tenant }) => `${server.url}/${tenant}`,
      }),
    );
    const endings = await Promise.all(['a', 'b', 'a'].map((tenant) => runFor(agent, tenant)));

    expect(endings.map(({ output }) => output)).toEqual(['Done.', 'Done.', 'Done.']);
    const sent = requests.map((request) => `${request.url.split('/')[2]} ${keyIn(request)}`);
    expect(sent.sort()).toEqual(['a key-of-a', 'a key-of-a', 'b key-of-b']);
    expect(JSON.stringify(requests)).not.toContain('house');
  });

  const throwing = () => Promise.reject(new SyntaxError('"own-secret" is not valid JSON'));
  test.each([
    ['apiKey', () => undefined],
    ['apiKey', () => ' '],
    ['apiKey', () => 'own-secret\nmore'],
    ['apiKey', throwing],
    ['baseURL', () => undefined],
    ['baseURL', () => 'own-secret'],
    ['baseURL', throwing],
  ])('%s: %s fails the run with no request, not even to a fallback', async (option, lookUp) => {
    const { name, requests } = scripted();
    const agent = agentOf(model(name, { apiKey: 'fixed', [option]: lookUp }), { fallbacks: [openai(name)] });
    const ending = await runFor(agent, 'a');
    expect(ending).toMatchObject({
      code: 'agent_code_failed',
      message: expect.stringContaining(`\`${option}\` function`),
    });
    expect(JSON.stringify(ending)).not.toContain('own-secret');
    expect(requests).toEqual([]);
  });

  test.each([
    ['is down', () => Promise.reject(Object.assign(new Error('No.'), { code: 'ECONNREFUSED' })), 5],
    ['hangs', () => new Promise(() => {}), 1],
  ])('a store of keys that %s is waited for, and no fallback takes over', async (_, fail, times) => {
    const { name, requests } = scripted();
    let calls = 0;
    const apiKey = () => (++calls <= times ? fail() : 'own-key');
    const ending = await runFor(
      agentOf(model(name, { apiKey, timeout: '2s' }), { fallbacks: [openai(name)], outageTimeout: '1h' }),
      'a',
    );
    expect(ending.output).toBe('Done.');
    expect(requests.map(keyIn)).toEqual(['own-key']);
  });

  test('a key and an address that the server echoes stay out of the failure', async () => {
    const { name } = scripted([failure(401, { message: `own-secret is unknown at ${server.url}` })]);
    const { message } = await runFor(
      agentOf(model(name, { apiKey: () => 'own-secret', baseURL: () => server.url })),
      'a',
    );
    expect(message).toContain('[hidden] is unknown at [address]');
  });
});

test("the environment's key is not sent to a run's own address", async () => {
  const { name, requests } = server.add([text('Done.')]);
  await runFor(agentOf(openai(name, { baseURL: () => server.url })), 'a');
  expect(requests.map(keyIn)).toEqual([undefined]);
});

test('an AI SDK model that is made for each run needs `apiKey`', () => {
  expect(() => aiSdk((own) => createAnthropic(own)('claude'), { baseURL: () => server.url })).toThrow(/apiKey/);
});
