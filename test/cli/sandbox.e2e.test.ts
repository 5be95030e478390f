import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { useCli } from '../support/cli';
import { ask, startModelServer, text, toolResults } from '../support/model-server';

const folder = useCli();
let models;
beforeAll(async () => (models = await startModelServer()));
afterAll(() => models.close());

test('an agents file of any name is read-only to its own sandboxed commands', async () => {
  const model = models.add([
    ask('run_shell', { command: 'echo theirs > bots.ts; cat .env; touch made' }),
    text('done'),
  ]);
  const source = `import { defineAgent, openai, workspaceTools } from 'holdfast';
    const tools = workspaceTools({ root: '.', sandbox: true, needsApproval: false });
    export default defineAgent({ name: 'coder', instructions: 'Work.', model: openai('${model.name}'), tools });`;
  const env = { OPENAI_BASE_URL: models.url, TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS };
  const home = folder({ 'bots.ts': source, '.env': 'FRUIT=quince' }, env);
  expect(await home.run('run', 'Go.', '--agents', 'bots.ts')).toMatchObject({ code: 0 });
  expect(toolResults(model.requests[1])[0]).toMatch(/Read-only file system\n.*Permission denied\n+\[The sandbox/);
  expect({ source: home.read('bots.ts'), made: home.has('made') }).toEqual({ source, made: true });
});

/** A folder whose built-in agent prints .env, which only a command outside the sandbox can. */
function printingEnv(env = {}) {
  const model = models.add([ask('run_shell', { command: 'cat .env' }), text('done')]);
  const settings = {
    OPENAI_BASE_URL: models.url,
    OPENAI_MODEL: model.name,
    TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
  };
  return { model, home: folder({ '.env': 'FRUIT=quince' }, { ...settings, ...env }) };
}

test.each([
  [['--yes'], /Permission denied/],
  [['--yes', '--no-sandbox'], /quince/],
])('run %j gives a command that reads .env %s', async (flags, result) => {
  const { home, model } = printingEnv();
  expect(await home.run('run', 'Go.', ...flags)).toMatchObject({ code: 0 });
  expect(toolResults(model.requests[1])[0]).toMatch(result);
});

test('resume --yes sandboxes the commands of a run that began without it', async () => {
  const { home, model } = printingEnv();
  const { runId } = await home.json('run', 'Go.', '--detach');
  expect(await home.run('resume', runId, '--yes')).toMatchObject({ code: 0 });
  expect(toolResults(model.requests[1])[0]).toMatch(/Permission denied/);
});

test('where no sandbox can start, run --yes asks the model nothing and names the ways out', async () => {
  const bin = folder({ bwrap: '#!/bin/sh\nexit 1' }).dir;
  chmodSync(join(bin, 'bwrap'), 0o755);
  const { home, model } = printingEnv({ PATH: `${bin}:${process.env.PATH}` });
  expect(await home.run('run', 'Go.', '--yes')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/The sandbox cannot start.*--no-sandbox.*`sandbox: false`/),
  });
  expect(model.requests).toEqual([]);
});
