import { defineAgent, openai } from '../../../src';
import { seemsCut } from '../../../src/activities/model/cut-prompt';
import { scriptedModel, testRun } from '../../../src/testing';
import { ask, startModelServer, text } from '../../support/model-server';
import { play, spyTool } from '../../support/play';

const limited = { tools: [spyTool('look', 'read')], limits: { modelCalls: 2 } };

test('the last answer keeps the tools and the prefix, and may call none', async () => {
  const server = await startModelServer();
  const { name, requests } = server.add([ask('look'), text('So far.')]);
  const model = openai(name, { baseURL: server.url, params: { tool_choice: 'required' } });
  const agent = defineAgent({ name: 'a', instructions: 'Look.', model, ...limited });
  expect(await testRun(agent, 'Go.').finally(() => server.close())).toMatchObject({ output: 'So far.' });
  expect(requests[1]).toMatchObject({ tools: requests[0].tools, tool_choice: 'none' });
  expect(requests[1].messages.slice(0, 2)).toEqual(requests[0].messages);
});

test('a model that does not know toolChoice is offered no tools for its last answer', async () => {
  const { requests } = await play(limited, [{ tool: 'look' }, 'So far.']);
  expect(requests.map(({ tools }) => tools.length)).toEqual([1, 0]);
});

test('a model that stands in for one that knows toolChoice is offered no tools either', async () => {
  const agent = defineAgent({ name: 'a', instructions: 'Look.', model: openai('m'), ...limited });
  const model = scriptedModel([{ tool: 'look' }, 'So far.']);
  await testRun(agent, 'Go.', { model });
  expect(model.requests.map(({ tools }) => tools.length)).toEqual([1, 0]);
});

const prose = 'The ferry leaves the north pier at seven. '.repeat(1_000);
test.each([
  ['8,000 words counted as 4,096 tokens', true, prose, 4_096],
  ['8,000 words counted as 8,100 tokens', false, prose, 8_100],
  ['a count that is no window', false, prose, 50],
  ['long runs of spaces and dashes', false, `a${' '.repeat(60)}${'-'.repeat(60)}\n`.repeat(500), 2_000],
])('%s: the prompt seems cut is %s', (_, expected, content, inputTokens) => {
  const request = { instructions: '', messages: [{ role: 'user', content }], tools: [] };
  expect(seemsCut(request, { inputTokens, cachedTokens: 0, outputTokens: 1 })).toBe(expected);
});
