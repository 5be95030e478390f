// A write that changed nothing has to throw a ToolError, since any other error is an unknown outcome.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { workspaceTools } from '../../src/tools/workspace';

const root = fs.mkdtempSync(join(tmpdir(), 'holdfast-failures-'));
afterAll(() => fs.rmSync(root, { recursive: true }));
fs.symlinkSync('loop', join(root, 'loop'));

const call = (name, args, { signal = new AbortController().signal, ...options } = {}) =>
  workspaceTools({ root, ...options })
    .find((tool) => tool.name === name)
    .definition.run(args, { signal });

test.each([
  ['a missing file', 'edit_file', { path: 'absent', old_text: 'a', new_text: 'b' }],
  ['a loop of links', 'write_file', { path: 'loop', content: '' }],
  ['a name that is too long', 'write_file', { path: 'a'.repeat(300), content: '' }],
  ['a cancel', 'write_file', { path: 'new', content: '' }, { signal: AbortSignal.abort() }],
  ['a root that cannot be reached', 'run_shell', { command: 'true' }, { root: join(root, 'loop') }],
])('%s is a ToolError', async (_, name, args, options = {}) => {
  await expect(call(name, args, options)).rejects.toMatchObject({ name: 'ToolError' });
  expect(fs.readdirSync(root)).toEqual(['loop']);
});

test('a write that runs out of room is a ToolError, and leaves the file whole', () => {
  const folder = fs.mkdtempSync(join(root, 'full-'));
  fs.writeFileSync(join(folder, 'notes'), 'mine');
  // The limit on a file's size stands in for a full disk, which sends no signal.
  const script = `process.on('SIGXFSZ', () => {});
    require(process.argv[1]).workspaceTools({ root: '.' })
    .find(({ name }) => name === 'write_file')
    .definition.run({ path: 'notes', content: 'x'.repeat(100_000) }, new AbortController())
    .then(console.log, (error) => console.log(String(error)));`;
  const node = [process.execPath, '-e', script, join(__dirname, '../../dist/tools/workspace.js')];
  const said = execFileSync('bash', ['-c', 'ulimit -f 8; "$@"', 'bash', ...node], { cwd: folder, encoding: 'utf8' });
  expect(said).toMatch(/^ToolError: "notes" was not changed: EFBIG/);
  expect(fs.readdirSync(folder)).toEqual(['notes']);
  expect(fs.readFileSync(join(folder, 'notes'), 'utf8')).toBe('mine');
  fs.rmSync(folder, { recursive: true });
});
