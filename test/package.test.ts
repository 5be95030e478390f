// Holdfast as a dependency of another project. scripts/check-install.sh runs these tests on a project of its own too.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { promisify } from 'node:util';
import ts from 'typescript';
import lock from '../package-lock.json';
import manifest from '../package.json';
import { compile, errorsIn } from './support/declarations';
import { asks, startModelServer, text, toolResults } from './support/model-server';

const root = join(__dirname, '..');
const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'holdfast-package-')));
const project = process.env.TEST_PROJECT ?? join(scratch, 'project');
const installed = join(project, 'node_modules/holdfast');

// npm's own variables would point the inner npm at this repository.
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_config_.*prefix$/.test(name)));
const run = async (command, args, options) =>
  (await promisify(execFile)(command, args, { cwd: project, env, ...options })).stdout;
const writeJson = (folder, name, value) => fs.writeFileSync(join(folder, name), JSON.stringify(value));

/** From a copy without `prepare`, which would remove dist/ under the other tests. */
async function pack() {
  const copy = join(scratch, 'copy');
  fs.cpSync(root, copy, { recursive: true, filter: (path) => !/^(\.|node_modules)/.test(relative(root, path)) });
  writeJson(copy, 'package.json', { ...manifest, scripts: {} });
  return join(scratch, (await run('npm', ['pack', '--pack-destination', scratch], { cwd: copy })).trim());
}

/** Our lock file names versions that npm's cache has. npm keeps of them only what the tarball and the host ask for. */
async function install(tarball) {
  const own = ['@temporalio/client', '@temporalio/worker', '@types/node', 'zod'];
  const dependencies = Object.fromEntries(own.map((name) => [name, lock.packages[`node_modules/${name}`].version]));
  const host = { name: 'host', version: '1.0.0', dependencies };
  fs.mkdirSync(project);
  writeJson(project, 'package.json', host);
  writeJson(project, 'package-lock.json', { ...lock, name: 'host', packages: { ...lock.packages, '': host } });
  await run('npm', ['install', '--offline', '--no-audit', '--no-update-notifier', '--ignore-scripts', tarball]);
}

let models;
beforeAll(async () => {
  models = await startModelServer();
  if (!process.env.TEST_PROJECT) await install(await pack());
  fs.cpSync(join(__dirname, 'consumer'), project, { recursive: true });
}, 240_000);
afterAll(async () => {
  await models.close();
  fs.rmSync(scratch, { recursive: true });
});

test('the package holds its build and its docs, and brings no development package', () => {
  const shipped = fs.readdirSync(installed).filter((name) => name !== 'node_modules');
  expect(shipped.sort()).toEqual(['LICENSE', 'README.md', 'dist', 'docs', 'package.json']);
  expect(fs.readdirSync(join(project, 'node_modules'))).not.toContain('eslint');
});

test('the host and Holdfast share one copy of zod, openai and the Temporal SDK', () => {
  const { packages } = JSON.parse(fs.readFileSync(join(project, 'node_modules/.package-lock.json'), 'utf8'));
  const copies = Object.keys(packages).filter((path) => /node_modules\/(zod|openai|@temporalio\/[\w-]+)$/.test(path));
  // envconfig pins its own release of the SDK's helpers. It only reads settings, so none of their objects reach a host.
  const nested = copies.filter((path) => /\/node_modules\//.test(path) && !path.includes('/envconfig/'));
  expect(copies).toEqual(
    expect.arrayContaining(Object.keys(manifest.peerDependencies).map((n) => `node_modules/${n}`)),
  );
  expect(nested).toEqual([]);
});

test.each([
  ['an ES module', process.execPath, ['main.mjs']],
  ['CommonJS', process.execPath, ['main.cjs']],
  [
    'the holdfast command',
    join(project, 'node_modules/.bin/holdfast'),
    ['run', '--agents', 'agent.mjs', '--json', 'Go.'],
  ],
])('an agent runs from %s, and the process then ends by itself', async (_, command, args) => {
  const file = `${randomUUID()}.txt`;
  const model = models.add([
    asks(
      ['divide', { a: 6, b: 3 }],
      ['divide', { a: 6, b: 0 }],
      ['write_file', { path: file, content: 'needle' }],
      ['search_files', { pattern: 'needle', path: file }],
    ),
    text('Two.'),
  ]);
  const settings = {
    TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
    HOLDFAST_TASK_QUEUE: `package-${randomUUID()}`,
    OPENAI_BASE_URL: models.url,
    MODEL: model.name,
  };
  const result = JSON.parse(await run(command, args, { env: { ...env, ...settings }, timeout: 80_000 }));

  expect(result).toMatchObject({ status: 'completed', output: 'Two.' });
  expect(toolResults(model.requests[1])).toEqual([
    '2',
    expect.stringMatching(/invalid_arguments[^]*b must not be 0/),
    expect.stringContaining('Created'),
    `${file}:1:needle`,
  ]);
  // zod keeps descriptions in a registry, which its ESM and CommonJS builds must share.
  expect(model.requests[0].tools[0].function.parameters.properties.a.description).toBe('The dividend.');
});

test('the types of all entry points resolve from ESM and from CommonJS', () => {
  const source = fs.readFileSync(join(project, 'types.ts'), 'utf8');
  const texts = new Map(['types.mts', 'types.cts'].map((name) => [join(project, name), source]));
  const typeRoots = [join(project, 'node_modules/@types')];
  expect(errorsIn(compile([], { texts, module: ts.ModuleKind.Node16, typeRoots }), join(installed, 'dist'))).toEqual(
    [],
  );
});
