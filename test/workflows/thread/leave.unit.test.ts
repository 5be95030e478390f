import { defineAgent } from '../../../src';
import { NO_USAGE } from '../../../src/protocol';
import { scriptedModel } from '../../../src/testing';
import { spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

/** Runs one turn on a thread that holds `messages`, and returns what the thread holds afterwards. */
async function afterTurn(messages, definition) {
  const agent = defineAgent({ name: 'agent', instructions: 'Do it.', ...definition });
  const { host } = worldOf(agent, { input: { thread: 't' } });
  let left;
  host.enterThread = async () => ({ type: 'ok', value: { messages, usage: NO_USAGE, doubts: [] } });
  host.leaveThread = async (_, { memory }) => void (left = [...messages.slice(0, memory.keep), ...memory.messages]);
  await host.runToEnd();
  return left;
}

test.each([
  ['shortens old results', 'tool', 'Hello.'],
  ['drops the oldest steps, and says so', 'user', expect.stringContaining('dropped')],
])('a run that ends with more than a thread can hold %s', async (_, role, first) => {
  const asked = { role: 'assistant', content: 'Yes?', ...(role === 'tool' && { calls: [{ name: 'look', args: {} }] }) };
  const earlier = Array.from({ length: 19 }, () => [asked, { role, content: 'x'.repeat(50_000) }]).flat();
  const calls = Array.from({ length: 7 }, (_, n) => ({ tool: 'look', args: { n, pad: 'y'.repeat(40_000) } }));
  const left = await afterTurn([{ role: 'user', content: 'Hello.' }, ...earlier], {
    model: scriptedModel([calls]),
    tools: [spyTool('look', 'read', () => 'z'.repeat(55_000))],
    limits: { modelCalls: 1 },
    onLimit: 'stop',
  });
  expect(JSON.stringify(left).length).toBeLessThan(1_501_000);
  expect(left[0].content).toEqual(first);
  expect(left.slice(-9).map((message) => message.role)).toEqual(['user', 'assistant', ...Array(7).fill('tool')]);
  expect(left.at(-9).content).toBe('Go.');
});

test.each(['filtered', 'refused'])('what the provider has %s does not stay in the thread', async (type) => {
  const earlier = [
    { role: 'user', content: 'Hello.' },
    { role: 'assistant', content: 'Hi.' },
  ];
  const model = {
    ...scriptedModel([]),
    complete: async () => ({ text: '', calls: [], flaw: { type, message: 'No.' } }),
  };
  expect(await afterTurn(earlier, { model })).toEqual([
    ...earlier,
    { role: 'user', content: expect.stringContaining('Removed') },
  ]);
});
