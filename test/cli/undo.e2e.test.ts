// `undo` and `cancel --undo` with the built-in agent.
import fs from 'node:fs';
import { AgentClient } from '../../src/client';
import { useCli } from '../support/cli';
import { ask, asks, startModelServer, text } from '../support/model-server';
import { until } from '../support/until';

const folder = useCli();
let models;
beforeAll(async () => (models = await startModelServer()));
afterAll(() => models.close());

const write = (path) => ['write_file', { path, content: 'theirs' }];
const FILES = { 'notes.txt': '\uFEFFmine\r\n', 'edited.txt': 'mine' };
const WRITES = asks(write('notes.txt'), write('edited.txt'), write('deep/new.txt'));
const homeFor = (model) =>
  folder(FILES, {
    OPENAI_BASE_URL: models.url,
    OPENAI_MODEL: model.name,
    TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
  });
const stateOf = (home) => ({ notes: home.read('notes.txt'), edited: home.read('edited.txt'), new: home.has('deep') });

test('a finished run lists its files, undo restores them once asked to, and its thread is told', async () => {
  const model = models.add([ask('read_file', { path: 'notes.txt' }), WRITES, text('done')]);
  const home = homeFor(model);
  const { stderr } = await home.run('run', 'Go.', '--yes', '--id', 'undo-finished', '--thread', 'undo-thread');
  expect(stderr).toMatch(
    /Changed 3 files.*\n {2}modified notes.txt\n {2}modified edited.txt\n {2}created {2}deep\/new/,
  );

  expect(await home.run('undo', 'undo-finished')).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') });
  expect(home.read('notes.txt')).toBe('theirs');
  for (let times = 0; times < 2; times++)
    expect(await home.run('undo', 'undo-finished', '--yes')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Undone: write_file notes.txt'),
    });
  expect(stateOf(home)).toEqual({ notes: FILES['notes.txt'], edited: 'mine', new: false });

  await home.run('run', 'Again.', '--thread', 'undo-thread');
  expect(JSON.stringify(model.requests.at(-1).messages).match(/I have undone[^}]*notes\.txt/g)).toHaveLength(1);
});

test('cancel --undo and undo both name a command and a file that has changed since, and exit with 1', async () => {
  const model = models.add([WRITES, ask('run_shell', { command: 'echo later > edited.txt' }), () => {}]);
  const home = homeFor(model);
  const run = home.start('run', 'Go.', '--yes', '--id', 'undo-cancelled');
  await run.shows(/Exit code 0/);
  await run.kill('SIGINT');
  expect(await home.run('undo', 'undo-cancelled', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('holdfast cancel undo-cancelled --undo'),
  });

  for (const args of [
    ['cancel', 'undo-cancelled', '--undo'],
    ['undo', 'undo-cancelled', '--yes'],
  ]) {
    const { code, stdout } = await home.run(...args);
    expect(stdout).toMatch(/NOT undone: run_shell .* A command cannot be undone\.\n.*"edited.txt" has changed since/);
    expect(code).toBe(1);
    expect(stateOf(home)).toEqual({ notes: FILES['notes.txt'], edited: 'later\n', new: false });
  }
});

test('a failed run leaves its files, and undo restores them after the folder has moved', async () => {
  const home = homeFor(models.add([WRITES]));
  const flags = ['--yes', '--id', 'undo-failed', '--max-model-calls', '1', '--on-limit', 'fail'];
  expect(await home.json('run', 'Go.', ...flags)).toMatchObject({ status: 'failed' });
  expect(stateOf(home)).toEqual({ notes: 'theirs', edited: 'theirs', new: true });

  const moved = homeFor({});
  fs.rmSync(moved.dir, { recursive: true });
  fs.renameSync(home.dir, moved.dir);
  expect(await moved.json('undo', 'undo-failed', '--yes')).toMatchObject({ undone: { length: 3 }, notUndone: [] });
  expect(stateOf(moved)).toEqual({ notes: FILES['notes.txt'], edited: 'mine', new: false });
});

test("undo reverses a sub-agent's call whose history Temporal no longer has", async () => {
  const [lead, payer] = [
    [ask('payer', { task: 'Pay.' }), text('done')],
    [ask('pay'), text('Paid.')],
  ].map((script) => models.add(script));
  const source = `import { writeFileSync } from 'node:fs';
    import { agentTool, defineAgent, defineTool, openai } from 'holdfast';
    import { z } from 'zod';
    const undo = () => writeFileSync('undone', '');
    const pay = defineTool({ name: 'pay', description: '', input: z.object({}), run: () => 'paid', undo });
    const payer = defineAgent({ name: 'payer', instructions: '', model: openai('${payer.name}'), tools: [pay] });
    const tools = [agentTool(payer, { name: 'payer', description: 'Pays.' })];
    export default defineAgent({ name: 'lead', instructions: '', model: openai('${lead.name}'), tools });`;
  const address = process.env.TEST_TEMPORAL_ADDRESS;
  const home = folder({ 'agents.ts': source }, { OPENAI_BASE_URL: models.url, TEMPORAL_ADDRESS: address });
  await home.run('run', 'Go.', '--id', 'undo-expired');

  const client = await AgentClient.connect({ address });
  const workflowExecution = { workflowId: 'undo-expired/1.1' };
  await client.temporal.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution });
  await until(async () => (await client.get('undo-expired').sideEffects()).length === 0);
  await client.close();

  expect(await home.run('undo', 'undo-expired')).toMatchObject({ code: 2 });
  expect(await home.run('undo', 'undo-expired', '--yes')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Undone: pay'),
  });
  expect(home.has('undone')).toBe(true);
});
