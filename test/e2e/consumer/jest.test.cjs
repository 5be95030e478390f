const { scriptedModel, testRun } = require('holdfast/testing');
const agent = require('./agent.cjs');

test('a read that times out is retried', async () => {
  const model = scriptedModel([{ tool: 'divide', args: { a: 6, b: 3 } }, 'Two.']);
  const result = await testRun(agent, 'Divide.', { model, faults: [{ type: 'timeout', tool: 'divide' }] });
  expect([result.output, model.requests[1].messages.at(-1).content]).toEqual(['Two.', '2']);
});
