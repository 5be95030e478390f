import fs from 'node:fs';
import { join } from 'node:path';
import { workspaceAgent, workspaceAgentName } from '../../src/cli/session/workspace-agent';
import { DEFAULT_MODEL } from '../../src/models/default-model';
import { openai } from '../../src/models/openai/openai';
import { startModelServer, text } from '../support/model-server';

const root = join(__dirname, '../..');
const tokens = { inputTokens: 1_000, cachedTokens: 0, outputTokens: 0 };

beforeEach(() => jest.replaceProperty(process, 'env', {}));
afterEach(() => jest.restoreAllMocks());

test('the default model has a listed price and window', () => {
  expect(openai(DEFAULT_MODEL).cost(tokens)).toBeGreaterThan(0);
  expect(openai(DEFAULT_MODEL).contextWindow).toBeGreaterThan(100_000);
});

test('the first model of OpenAI that a page or an example names is the default', () => {
  const under = (folder) => fs.readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, name));
  const files = ['README.md', ...under('docs'), ...under('examples')].filter((file) => /\.(md|ts)$/.test(file));
  const named = files.flatMap((file) => {
    const [, model] = /['`](gpt-[\w.-]+)['`]/.exec(fs.readFileSync(join(root, file), 'utf8')) ?? [];
    return model ? [{ file, model }] : [];
  });
  expect(named).toContainEqual({ file: 'README.md', model: DEFAULT_MODEL });
  expect(named.filter(({ model }) => model !== DEFAULT_MODEL)).toEqual([]);
});

test.each([
  [`workspace:${DEFAULT_MODEL}`, {}, {}],
  ['workspace:gpt-4o', { OPENAI_BASE_URL: 'http://localhost:1/v1' }, {}],
  ['workspace+responses:qwen3:8b', { OPENAI_MODEL: 'qwen3:8b', HOLDFAST_MODEL_API: 'responses' }, {}],
  ['workspace+chat:m', { OPENAI_MODEL: 'other', HOLDFAST_MODEL_API: 'responses' }, { model: 'm', api: 'chat' }],
])('the built-in agent is %s with %j and %j', (name, env, flags) => {
  Object.assign(process.env, env);
  expect(workspaceAgentName(flags)).toBe(name);
});

test('an API that does not exist is refused by the name of its setting', () => {
  process.env.HOLDFAST_MODEL_API = 'messages';
  expect(() => workspaceAgentName({})).toThrow(/HOLDFAST_MODEL_API.*chat.*responses/);
});

test.each([
  ['workspace:qwen3:8b', '/v1/chat/completions'],
  ['workspace+responses:qwen3:8b', '/v1/responses'],
])('the name %s is enough to reach %s', async (name, url) => {
  const server = await startModelServer();
  process.env.OPENAI_BASE_URL = server.url;
  const { requests } = server.add([{ body: { ...text('Hi').body, output: [] } }], 'qwen3:8b');
  const io = { signal: new AbortController().signal, onText() {} };
  await workspaceAgent(name)
    .models[0].complete({ instructions: '', messages: [], tools: [] }, io)
    .finally(() => server.close());
  expect(requests).toMatchObject([{ url }]);
});
