// Holdfast as a dependency of another project. scripts/check-install.sh runs these tests on a project of its own too.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { promisify } from 'node:util';
import ts from 'typescript';
import lock from '../../package-lock.json';
import manifest from '../../package.json';
import { compile, errorsIn } from '../support/declarations';
import { brokenLinks, linksOf } from '../support/markdown';
import { asks, startModelServer, text, toolResults } from '../support/model-server';

const root = join(__dirname, '../..');
const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'holdfast-package-')));
const project = process.env.TEST_PROJECT ?? join(scratch, 'project');
const installed = join(project, 'node_modules/holdfast');

// The notifier would ask the registry for a newer npm.
const env = { ...process.env, npm_config_update_notifier: 'false' };
const run = async (command, args, options) =>
  (await promisify(execFile)(command, args, { cwd: project, env, ...options })).stdout;
const readJson = (name) => JSON.parse(fs.readFileSync(join(project, name), 'utf8'));
const writeJson = (folder, name, value) => fs.writeFileSync(join(folder, name), JSON.stringify(value));

/** From a copy without `prepare`, which would remove dist/ under the other tests. */
async function pack() {
  const copy = join(scratch, 'copy');
  fs.cpSync(root, copy, { recursive: true, filter: (path) => !/^(\.|node_modules)/.test(relative(root, path)) });
  writeJson(copy, 'package.json', { ...manifest, scripts: {} });
  return join(scratch, (await run('npm', ['pack', '--pack-destination', scratch], { cwd: copy })).trim());
}

/**
 * With no registry and no cache: npm picks from our lock file what the tarball and the host need, those packages are
 * copied from our node_modules, and npm installs the rest, which is the tarball.
 */
async function install(tarball) {
  const own = [...Object.keys(manifest.peerDependencies), '@types/node'];
  const dependencies = Object.fromEntries(own.map((name) => [name, lock.packages[`node_modules/${name}`].version]));
  const host = { name: 'host', version: '1.0.0', dependencies };
  fs.mkdirSync(project);
  writeJson(project, 'package.json', host);
  // npm fetches a package again if it is given a hash for it, or if its commands are not linked.
  const locked = Object.entries(lock.packages).map(([path, { integrity, resolved, ...entry }]) => [path, entry]);
  writeJson(project, 'package-lock.json', { ...lock, packages: { ...Object.fromEntries(locked), '': host } });
  // npm would look each peer up in the registry, even one that is installed.
  const flags = [
    '--legacy-peer-deps',
    '--offline',
    '--cache',
    join(scratch, 'cache'),
    '--ignore-scripts',
    '--no-audit',
  ];
  await run('npm', ['install', ...flags, '--package-lock-only', tarball]);

  const needed = ['node_modules/.bin', ...Object.keys(readJson('package-lock.json').packages)].filter(
    (path) => path.lastIndexOf('node_modules/') === 0 && fs.existsSync(join(root, path)),
  );
  for (const folder of new Set(needed.map(dirname))) {
    fs.mkdirSync(join(project, folder), { recursive: true });
    await run('cp', ['-R', ...needed.filter((path) => dirname(path) === folder), join(project, folder)], { cwd: root });
  }
  await run('npm', ['install', ...flags]);
}

let models;
beforeAll(async () => {
  models = await startModelServer();
  if (!process.env.TEST_PROJECT) await install(await pack());
  fs.cpSync(join(__dirname, 'consumer'), project, { recursive: true });
}, 600_000);
afterAll(async () => {
  await models.close();
  fs.rmSync(scratch, { recursive: true });
});

test('the package holds its build, docs and examples, and brings no development package', () => {
  const shipped = fs.readdirSync(installed).filter((name) => !['node_modules', 'README.md'].includes(name));
  expect(shipped.sort()).toEqual(['CHANGELOG.md', 'LICENSE', 'deploy', 'dist', 'docs', 'examples', 'package.json']);
  expect(fs.readdirSync(join(project, 'node_modules'))).not.toContain('eslint');
});

test('every relative link of an installed page leads to an installed file', () => {
  const pages = fs
    .readdirSync(installed, { recursive: true })
    .filter((name) => name.endsWith('.md') && !name.startsWith('node_modules'))
    .map((name) => join(installed, name));
  expect(pages.flatMap(linksOf)).not.toEqual([]);
  expect(brokenLinks(pages, installed)).toEqual([]);
});

test('the host and Holdfast share one copy of zod, openai and the Temporal SDK', () => {
  const { packages } = readJson('node_modules/.package-lock.json');
  const copies = Object.keys(packages).filter((path) => /node_modules\/(zod|openai|@temporalio\/[\w-]+)$/.test(path));
  // envconfig pins its own release of the SDK's helpers. It only reads settings, so none of their objects reach a host.
  const nested = copies.filter((path) => /\/node_modules\//.test(path) && !path.includes('/envconfig/'));
  const required = Object.keys(manifest.peerDependencies).filter(
    (name) => !manifest.peerDependenciesMeta[name]?.optional,
  );
  expect(copies).toEqual(expect.arrayContaining(required.map((name) => `node_modules/${name}`)));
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
