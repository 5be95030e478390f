// Agents files as real projects have them. Each is loaded in a process of its own, in a folder with no node_modules.
import fs from 'node:fs';
import path from 'node:path';
import { useCli } from '../support/cli';

const folder = useCli();

const LOADER = JSON.stringify(path.join(__dirname, '../../dist/cli/session/agents-file.js'));
const LOAD = `require(${LOADER}).loadAgents(process.argv[2]).then(
  ([agent]) => process.stdout.write(agent.definition.instructions),
  (error) => (console.error(error.message), (process.exitCode = 2)),
);`;

const load = (home, file = 'agents.ts') => home.startWith('load.cjs', file).ended;
const project = (files) => folder({ 'load.cjs': LOAD, ...files });
const tsconfig = (compilerOptions) => JSON.stringify({ compilerOptions });
const definition = (says) => `defineAgent({ name: 'a', model: openai('m'), instructions: String(${says}) })`;
const agents = (prelude, says) =>
  `import { defineAgent, openai } from 'holdfast';\n${prelude}\nexport default ${definition(says)};\n`;

const BANK = `class Bank { @refuse pay() { return 'paid'; } }`;
const STANDARD = `const refuse = (_: unknown, __: ClassMethodDecoratorContext) => () => 'refused';\n${BANK}`;
const ANYWHERE = `import path from 'node:path';
  import { Shape } from './types.js';
  import os = require('node:os');
  const shape: Shape = await Promise.resolve({ n: 1 });
  enum Size { Small = 2 }
  const here = [__dirname, path.dirname(decodeURI(new URL(import.meta.url).pathname))].map((dir) => dir === process.cwd());`;

test.each([
  ['a standard decorator', { 'agents.ts': agents(STANDARD, 'new Bank().pay()') }, 'refused'],
  [
    'legacy decorators and their metadata, set in a file that tsconfig.json extends',
    {
      'tsconfig.json': '\uFEFF{\r\n  // ours\r\n  "extends": "./config/base",\r\n}',
      'config/base.json': tsconfig({ experimentalDecorators: true, emitDecoratorMetadata: true, target: 'ES2020' }),
      'agents.ts': agents(
        `const seen: string[] = [];
        (Reflect as any).metadata = (key: string, type: any) => () => void (key === 'design:type' && seen.push(type.name));
        const refuse = (_: object, __: string, method: PropertyDescriptor) => void (method.value = () => 'refused');
        const fixed = (target: object, key: string) => void Object.defineProperty(target, key, { get: () => 7 });
        class Bank { @fixed rate!: number; @refuse pay() { return 'paid'; } }`,
        '[new Bank().pay(), new Bank().rate, seen]',
      ),
    },
    'refused,7,Number,Function',
  ],
  [
    'paths and JSX',
    {
      'tsconfig.json': '{ "extends": "./config/base.json" }',
      'config/base.json': tsconfig({ paths: { '@/*': ['../src/*'] }, jsx: 'react-jsx', jsxImportSource: '@/mail' }),
      'src/mail/jsx-runtime.ts': 'export const jsx = (tag: string, { children }: any) => `<${tag}>${children}`;',
      'src/letter.tsx': "import { name } from '@/name.js';\nexport const letter = <p>{name}</p>;",
      'src/name.ts': "export const name = 'Ada';",
      'agents.ts': agents("import { letter } from '@/letter';", 'letter'),
    },
    '<p>Ada',
  ],
  ...['module', 'commonjs'].map((type) => [
    `top-level await, require and import.meta in a project of type ${type}`,
    {
      'package.json': JSON.stringify({ type }),
      'tsconfig.json': tsconfig({ module: 'nodenext', target: 'es5', importHelpers: true, noEmit: true }),
      'types.ts': 'export interface Shape { n: number }',
      'agents.ts': agents(ANYWHERE, '[shape.n, Size.Small, here, typeof os.EOL]'),
    },
    '1,2,true,true,string',
  ]),
  [
    'module.exports',
    { 'agents.ts': `const { defineAgent, openai } = require('holdfast');\nmodule.exports = ${definition('1 as 1')};` },
    '1',
  ],
])('%s', async (_, files, said) => {
  expect(await load(project(files))).toEqual({ code: 0, stdout: said, stderr: '' });
});

test('a change to tsconfig.json takes effect, and one that cannot be read stops only a file with decorators', async () => {
  const refuse = 'const refuse = (...args: unknown[]) => void (kind = args.length === 2 ? "standard" : "legacy");';
  const home = project({ 'agents.ts': agents(`let kind;\n${refuse}\n${BANK}`, 'kind'), 'plain.ts': agents('', '1') });
  const configure = (text) => fs.writeFileSync(path.join(home.dir, 'tsconfig.json'), text);
  expect((await load(home)).stdout).toBe('standard');
  configure(tsconfig({ experimentalDecorators: true }));
  expect((await load(home)).stdout).toBe('legacy');

  configure('{ "extends": "@absent/tsconfig" }');
  expect(await load(home)).toMatchObject({ code: 2, stderr: expect.stringMatching(/has decorators.*@absent/) });
  expect(await load(home, 'plain.ts')).toEqual({
    code: 0,
    stdout: '1',
    stderr: expect.stringMatching(/^Could not read tsconfig.json: .*@absent/),
  });
});

test('a file that is not UTF-8 is named once with its line, also when it is imported and comes from the cache', async () => {
  const home = project({
    'agents.ts': Buffer.from(agents("import { city } from './city';\n// é", 'city'), 'latin1'),
    'city.ts': Buffer.from("\nexport const city = 'Köln';", 'latin1'),
  });
  for (const { code, stderr } of [await load(home), await load(home)]) {
    expect(code).toBe(0);
    expect(stderr.trim().split('\n')).toEqual([
      expect.stringMatching(/^agents\.ts is not UTF-8.* line 3\. Save it as UTF-8/),
      expect.stringMatching(/^city\.ts is not UTF-8.* line 2\./),
    ]);
  }
});

test.each([
  [
    'a throw',
    `interface Gone {\n  a: 1;\n}\n\n${STANDARD}\n\n/* a\n note */\nthrow new Error('No.');`,
    /agents\.ts:11: No\./,
  ],
  ['a syntax error', '\n\nconst a = ;', /agents\.ts:4: Expression expected/],
])('%s is reported with its line in the source', async (_, prelude, message) => {
  const { code, stderr } = await load(project({ 'agents.ts': agents(prelude, '1') }));
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringMatching(message) });
});
