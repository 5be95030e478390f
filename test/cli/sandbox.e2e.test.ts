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
