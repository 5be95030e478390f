// Questions, events and several approvers at the command line.
import { randomUUID } from 'node:crypto';
import { useCli } from '../support/cli';
import { ask, completion, startModelServer, text, toolCall, toolResults } from '../support/model-server';

const folder = useCli();
let models;
beforeAll(async () => (models = await startModelServer()));
afterAll(() => models.close());

const AGENTS = `
import { askUser, defineAgent, defineTool, openai, waitForEvent } from 'holdfast';
import { z } from 'zod';
const common = { description: 'A tool.', input: z.object({}) };
const pay = defineTool({ ...common, name: 'pay', needsApproval: { approvers: 3 }, run: (_, call) => call.approvedBy });
const paid = waitForEvent({ ...common, name: 'await_payment', event: () => 'paid:7' });
export default defineAgent({ name: 'a', instructions: '', model: openai(process.env.MODEL), tools: [askUser(), paid, pay] });`;

test('a run at a terminal takes answers there and from elsewhere, and says what it still waits for', async () => {
  const question = (question) => ask('ask_user', { question });
  const paying = completion({ content: 'All is in order.', tool_calls: [toolCall('pay')] }, 'tool_calls');
  const model = models.add([question('Which?\x1b[2J'), question('Why?'), ask('await_payment'), paying, text('done')]);
  const env = { OPENAI_BASE_URL: models.url, MODEL: model.name, TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS };
  const [home, id] = [folder({ 'agents.ts': AGENTS }, env), randomUUID()];
  const run = home.terminal('run', 'Settle it.', '--id', id);

  await run.shows(/Which\?\\u001b\[2J\s+Your answer: /);
  run.type('\n');
  await run.shows(/Your answer: \s+Your answer: /);
  run.type('Order 7.\n');
  await run.shows(/Why\?\s+Your answer: /);
  expect(await home.json('send', id, 'Because.')).toEqual({ runId: id, outcome: 'accepted' });
  await run.shows(/holdfast emit \S+ paid:7 JSON/);
  expect(await home.run('emit', id, 'paid:7', '{')).toMatchObject({ code: 2 });
  expect(await home.run('emit', id, 'paid:7', '{"cents":9}')).toMatchObject({ stdout: 'The run has the event.\n' });

  const [, approval] = await run.shows(/Approval (\w+)[^]*0 of 3 people have approved[^]*Run pay\? /);
  run.type('y\n');
  await run.shows(/Answer from another terminal/);
  expect((await home.run('approvals', id)).stdout).toMatch(/Settle it\.[^]*All is in order\.[^]*1 of 3 people has/);
  expect((await home.run('approve', id, approval, '--by', 'ann')).stdout).toMatch(/still waits\. 2 of 3 .*"ann"/);
  expect((await home.run('approve', id, approval, '--by', 'bob')).stdout).toBe('Approved.\n');

  expect((await run.ended).code).toBe(0);
  expect(toolResults(model.requests.at(-1))).toEqual([
    'Order 7.',
    'Because.',
    expect.stringContaining('"cents":9'),
    expect.stringContaining('"ann","bob"]'),
  ]);
  expect(await home.run('send', id, 'Late.')).toMatchObject({ code: 1, stderr: expect.stringContaining('has ended') });
});
