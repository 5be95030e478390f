// A user's function that never returns is given up, so that it does not hold a worker's slot for good.
import { z } from 'zod';
import { defineAgent, defineTool } from '../../src';
import { createActivities } from '../../src/activities';
import { Agents } from '../../src/activities/agents';
import { scriptedModel } from '../../src/testing';

const never = () => new Promise(() => {});

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

async function outcomeOf(activity, input, { onApproval, ...tool }) {
  const tools = [defineTool({ name: 'pay', description: '', input: z.object({}), run: () => 'paid', ...tool })];
  const agent = defineAgent({ name: 'clerk', instructions: 'Work.', model: scriptedModel([]), tools, onApproval });
  const outcome = createActivities(new Agents(agent))[activity]({ agent: 'clerk', ...input }, { runId: 'run' });
  const settled = outcome.catch((error) => ({ thrown: error.message }));
  await jest.advanceTimersByTimeAsync(30_000);
  return settled;
}

test('onApproval fails its attempt', async () => {
  expect(await outcomeOf('holdfast.notify', { approval: {} }, { onApproval: never })).toEqual({
    thrown: 'onApproval timed out after 29 s.',
  });
});

test.each([
  ['a schema', { input: z.object({}).refine(never) }, { error: { message: expect.stringContaining('timed out') } }],
  [
    'needsApproval',
    { needsApproval: never },
    { error: { kind: 'not_run', message: expect.stringContaining('timed out') } },
  ],
  ['key', { key: never }, { error: { message: expect.stringContaining('key function fails') } }],
  ['preview', { needsApproval: true, preview: never }, { ask: true, preview: undefined }],
])('%s does not let the call run unasked', async (_, tool, expected) => {
  expect(await outcomeOf('holdfast.checkEdit', { tool: 'pay', args: {} }, tool)).toMatchObject(expected);
});
