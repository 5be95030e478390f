// Bundles a worker and a handler with the commands that docs/deployment.md shows, and runs what they make.
import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { useCli } from '../support/cli';
import { startModelServer, text } from '../support/model-server';

const root = path.join(__dirname, '../..');
const folder = useCli();
const [withoutPackages, singleFile] = fs
  .readFileSync(path.join(root, 'docs/deployment.md'), 'utf8')
  .match(/^npx esbuild .*/gm)
  .map((command) => command.replace('npx ', 'node_modules/.bin/'));

const files = {
  'worker.ts': `
    import { defineAgent, openai } from 'holdfast';
    import { createWorker } from 'holdfast/worker';
    const agents = defineAgent({ name: 'greeter', instructions: 'Greet.', model: openai(process.env.MODEL!) });
    await (await createWorker({ agents })).run();`,
  'server.ts': `
    import { AgentClient } from 'holdfast/client';
    import { createHandler } from 'holdfast/http';
    async function main() {
      const client = await AgentClient.connect();
      const { output } = await (await client.start('greeter', 'Hello.')).result();
      const handler = createHandler({ client, agents: ['greeter'], authenticate: () => ({ id: 'ops' }) });
      const page = await (await handler(new Request('http://localhost/'))).text();
      console.log(JSON.stringify({ output, hasConsole: page.includes('You are all caught up') }));
      await client.close();
    }
    main();`,
};

let models;
beforeAll(async () => (models = await startModelServer()));
afterAll(() => models.close());

async function bundledProject(extraSettings = {}) {
  const settings = {
    TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
    HOLDFAST_TASK_QUEUE: `bundled-${randomUUID()}`,
    OPENAI_BASE_URL: models.url,
    MODEL: models.add([text('Welcome.')]).name,
    ...extraSettings,
  };
  const project = folder(files, settings);
  fs.mkdirSync(path.join(project.dir, 'node_modules'));
  fs.symlinkSync(root, path.join(project.dir, 'node_modules/holdfast'));
  fs.symlinkSync(path.join(root, 'node_modules/.bin'), path.join(project.dir, 'node_modules/.bin'));
  expect(await project.shell(withoutPackages)).toMatchObject({ code: 0 });
  return { project, settings, worker: project.startWith('dist/worker.mjs') };
}

const served = { code: 0, stdout: '{"output":"Welcome.","hasConsole":true}\n' };

test('a worker, a client and a handler that are bundled without their packages work, with encryption', async () => {
  const { project, worker } = await bundledProject({ HOLDFAST_ENCRYPTION_KEYS: randomBytes(32).toString('base64') });
  expect(await project.startWith('dist/server.mjs').ended).toMatchObject(served);
  expect(await worker.kill('SIGTERM')).toMatchObject({ code: 0 });
}, 120_000);

test('a client and a handler in a single file need no node_modules', async () => {
  const { project, settings, worker } = await bundledProject();
  expect(await project.shell(singleFile)).toMatchObject({ code: 0 });
  const elsewhere = folder({ 'server.cjs': project.read('dist/server.cjs') }, settings);
  expect(await elsewhere.startWith('server.cjs').ended).toMatchObject(served);
  expect(await worker.kill('SIGTERM')).toMatchObject({ code: 0 });
}, 120_000);
