// An incident at the command line, on a folder's own server. The later tests go on from the earlier.
import fs from 'node:fs';
import { useCli } from '../support/cli';
import { ask, failure, startModelServer, text, toolResults } from '../support/model-server';
import { until } from '../support/until';

const agentsWith = (instructions) => `
import { appendFileSync } from 'node:fs';
import { defineAgent, defineTool, openai } from 'holdfast';
import { z } from 'zod';

const run = ({ of }) => (appendFileSync('ledger', of + '\\n'), 'paid');
const pay = defineTool({ name: 'pay', description: '', input: z.object({ of: z.string() }), run });
const model = openai('scripted', { retry: { attempts: 1 } });
export default defineAgent({ name: 'clerk', instructions: '${instructions}', model, tools: [pay], onFailure: 'keep' });`;

const folder = useCli();
let models, model, home;
/** What the provider says once a run has paid. */
let afterPaying;
const paid = (of) => home.read('ledger').match(new RegExp(`^${of}$`, 'gm')).length;
const run = (id, ...flags) => home.run('run', id, '--id', id, ...flags);

beforeAll(async () => {
  models = await startModelServer();
  const reply = (request) =>
    toolResults(request).length ? afterPaying : ask('pay', { of: request.messages[1].content });
  model = models.add(reply, 'scripted');
  home = folder({ 'agents.ts': agentsWith('Work.') }, { OPENAI_BASE_URL: models.url });
  await home.start('server').shows(/Ctrl-C stops it/);
});
beforeEach(() => (afterPaying = failure(401)));
afterAll(() => models.close());

test("a failure prints the command that goes on, which runs today's code and tells the whole story", async () => {
  const failed = await run('one');
  const [command] = failed.stderr.match(/holdfast retry .*/);
  afterPaying = text('Done.');
  fs.writeFileSync(`${home.dir}/agents.ts`, agentsWith('Work better.'));

  const story = /✓ pay[^]*Failed \(model_failed\)[^]*↻ retried[^]*Completed · 2 model calls · 1 tool call/;
  expect(await home.shell(command)).toEqual({ code: 0, stdout: 'Done.\n', stderr: expect.stringMatching(story) });
  expect(model.requests.at(-1).messages[0].content).toContain('Work better.');
  expect(paid('one')).toBe(1);
  expect((await home.run('show', 'one')).stdout).toMatch(story);
  expect(await home.run('retry', 'one')).toMatchObject({ code: 1, stderr: expect.stringContaining('it completed') });
});

test('a limit names the flag that raises it, and the run is counted once', async () => {
  afterPaying = text('Done.');
  const stopped = await run('two', '--max-model-calls', '1', '--on-limit', 'stop');
  expect(stopped).toMatchObject({ code: 3, stderr: expect.stringContaining('holdfast retry two --max-model-calls N') });
  expect(await home.json('retry', 'two', '--max-model-calls', '2')).toMatchObject({ status: 'completed' });

  await until(async () => (await home.json('list'))[0].state === 'completed');
  expect(await home.json('list')).toMatchObject([{ id: 'two' }, { id: 'one' }]);
  expect(await home.json('report')).toMatchObject({ limits: [], costByAgent: [{ calls: 4 }] });
  expect((await home.json('report')).endings).toEqual([{ agent: 'clerk', state: 'completed', runs: 2 }]);
});

test.each([[[]], [['--failed']], [['one', '--failed', '--since', '1h']], [['one', '--max-duration', 'soon']]])(
  'retry %j is wrong usage',
  async (args) => expect((await home.run('retry', ...args)).code).toBe(2),
);

test('all that failed are listed, and retried only on a yes', async () => {
  await run('a');
  await run('b', '--thread', 't');
  await run('c', '--thread', 't');
  await until(async () => (await home.json('list'))[0].state === 'failed');
  afterPaying = text('Done.');
  const many = ['retry', '--failed', '--since', '1h'];
  const asked = model.requests.length;

  const listed = expect.stringMatching(/TASK\na +clerk.*\nb +clerk.*\nc +clerk.*\n.*add --yes/);
  expect(await home.run(...many)).toMatchObject({ code: 2, stderr: listed });
  const answer = async (word) => {
    const command = home.terminal(...many);
    await command.shows(/Retry 3 runs\?/);
    command.type(`${word}\n`);
    return command.ended;
  };
  expect(await answer('n')).toMatchObject({ code: 1, stdout: expect.stringContaining('Nothing was retried') });
  expect(model.requests).toHaveLength(asked);

  const outcomes = /a: retried, now completed[^]*b: .*its thread has moved on[^]*c: retried, now completed/;
  expect(await answer('y')).toMatchObject({ code: 1, stdout: expect.stringMatching(outcomes) });
  expect(paid('a')).toBe(1);
  expect(await home.json('retry', '--failed', '--since', '2999-01-01', '--yes')).toEqual([]);
});

test('an outage shows with its cause, and a cancel of the retried run prints its last ending', async () => {
  await run('out');
  afterPaying = failure(503, { message: 'Overloaded.' });
  const live = home.start('retry', 'out');
  const wait = /waits for the end of an outage, until .* at the latest\n.*503 Overloaded/;
  await live.shows(wait);
  await until(async () => /^out +clerk +waiting .* outage: .*503 Overloaded/m.test((await home.run('list')).stdout));
  expect((await home.run('show', 'out')).stdout).toMatch(new RegExp(`Run out ${wait.source}`));

  expect(await home.json('cancel', 'out')).toMatchObject({ status: 'cancelled' });
  expect((await live.ended).stderr).toMatch(/for the end of an outage · given up\nCancelled/);
});
