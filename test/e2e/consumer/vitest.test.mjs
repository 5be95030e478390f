import { scriptedModel, testRun } from 'holdfast/testing';
import { expect, test } from 'vitest';
import agent from './agent.mjs';

const divide = (b) => ({ tool: 'divide', args: { a: 6, b } });

test('a read that times out is retried, and a ToolError keeps its kind', async () => {
  const model = scriptedModel([divide(3), divide(0), 'Two.']);
  const result = await testRun(agent, 'Divide.', { model, faults: [{ type: 'timeout', tool: 'divide' }] });
  const told = model.requests[2].messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
  expect([result.output, ...told]).toEqual(['Two.', '2', expect.stringContaining('invalid_arguments')]);
});

test('a write whose worker is lost has an unknown outcome', async () => {
  const model = scriptedModel([{ tool: 'write_file', args: { path: 'a.txt', content: 'a' } }, 'Not sure.']);
  const result = await testRun(agent, 'Write.', { model, faults: [{ type: 'lost_worker', tool: 'write_file' }] });
  expect(result.unknownOutcomes).toMatchObject([{ tool: 'write_file' }]);
});
