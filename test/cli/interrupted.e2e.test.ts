// What an interrupted run does during later commands.
import { randomUUID } from 'node:crypto';
import { useCli } from '../support/cli';
import { until } from '../support/harness';
import { ask, startModelServer, text, toolResults } from '../support/model-server';

const folder = useCli();
let models;
beforeAll(async () => (models = await startModelServer()));
afterAll(() => models.close());

const AGENTS = `import { defineAgent, openai, workspaceTools } from 'holdfast';
export default defineAgent({ name: 'a', instructions: '', model: openai(process.env.OPENAI_MODEL), tools: workspaceTools({ root: '.' }) });`;

/** Leaves a run interrupted just before it asks for a command. Any other task is answered once `isOver` holds. */
async function interrupted(flags, { files = {}, env = {}, isOver = () => true } = {}) {
  const model = models.add(async (request, index) => {
    if (index === 0) return () => {};
    if (request.messages[1].content !== 'Old.') await until(() => isOver(home));
    else if (toolResults(request).length === 0) return ask('run_shell', { command: 'touch made' });
    return text('done');
  });
  const home = folder(files, { OPENAI_BASE_URL: models.url, OPENAI_MODEL: model.name, ...env });
  const id = randomUUID();
  const old = home.start('run', 'Old.', '--id', id, ...flags);
  await until(() => model.requests.length === 1);
  await old.kill('SIGINT');
  return { home, id, model };
}

const shared = () => ({ TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS });

test('it stands still during a later run, holds its thread, and is finished by resume --yes', async () => {
  const thread = randomUUID();
  const { home, id, model } = await interrupted(['--thread', thread], { env: shared() });
  const later = await home.json('run', 'New.', '--yes');
  const queueOf = async (runId) => (await home.json('show', runId)).taskQueue;
  expect(await queueOf(later.runId)).not.toBe(await queueOf(id));
  expect(await home.run('run', 'Next.', '--thread', thread)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`holdfast resume ${id}`),
  });
  expect(model.requests).toHaveLength(2);

  expect(await home.run('resume', id, '--yes')).toMatchObject({ code: 0, stdout: 'done\n' });
  expect(home.has('made')).toBe(true);
});

test("a later run of an agents file keeps off the folder's default queue while one is open there", async () => {
  const { home, model } = await interrupted(['--yes'], { files: { 'agents.ts': AGENTS } });
  expect((await home.run('run', 'New.')).code).toBe(0);
  const queues = (await home.json('list')).map(({ taskQueue }) => taskQueue);
  expect(queues).toEqual([expect.stringMatching(/^holdfast-folder-/), 'holdfast']);
  expect(model.requests).toHaveLength(2);
});

test('on a queue that the user has named it goes on, and each of its calls is shown', async () => {
  const env = { ...shared(), HOLDFAST_TASK_QUEUE: randomUUID() };
  const isOver = (home) => home.has('made');
  const { home, id } = await interrupted(['--yes'], { files: { 'agents.ts': AGENTS }, env, isOver });
  const { stderr } = await home.run('run', 'New.');
  expect(stderr).toContain(`go on too: ${id}`);
  expect(stderr).toContain(`[${id}]   ✓ run_shell {"command":"touch made"}`);
});

test('a task that starts with a dash gets a hint, which works', async () => {
  const model = models.add([text('done')]);
  const home = folder({}, { OPENAI_BASE_URL: models.url, OPENAI_MODEL: model.name, ...shared() });
  expect(await home.run('run', '--force is broken')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('holdfast run [options] -- "-the text"'),
  });
  expect((await home.run('run', '--', '--force is broken')).code).toBe(0);
  expect(model.requests[0].messages[1].content).toBe('--force is broken');
});
