import { play, spyTool } from '../../support/play';

const LOOK = { tool: 'look' };

test.each([
  ['completed', ['Done.'], {}],
  ['stopped', [LOOK, LOOK], { limits: { modelCalls: 1 } }],
  ['failed', [], {}],
  ['failed', [], { limits: { steps: 'many' } }],
])('onEnd is told of a run that has %s', async (status, script, options) => {
  const onEnd = jest.fn();
  const context = { tenant: 'a' };
  await play({ tools: [spyTool('look', 'read')], onEnd }, script, { context, ...options });
  expect(onEnd.mock.calls).toMatchObject([[{ status }, { runId: 'test-run', context }]]);
});

test('an onEnd that throws does not change the ending', async () => {
  const onEnd = () => Promise.reject(new Error('The database is down.'));
  expect(await play({ onEnd }, ['Done.'])).toMatchObject({ status: 'completed', output: 'Done.' });
});
