import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { workspaceTools } from '../../src';
import { play } from '../support/play';

const root = fs.mkdtempSync(join(tmpdir(), 'holdfast-approvals-'));
const file = join(root, 'todo.md');
const content = () => (fs.existsSync(file) ? fs.readFileSync(file, 'utf8') : undefined);
beforeEach(() => fs.writeFileSync(file, 'milk\ntea\n'));
afterAll(() => fs.rmSync(root, { recursive: true }));

const write = { tool: 'write_file', args: { path: 'todo.md', content: 'eggs\n' } };
const edit = (old_text, new_text) => ({ tool: 'edit_file', args: { path: 'todo.md', old_text, new_text } });

/** `meanwhile` comes after each diff was approved, and before its call runs. */
async function approve(calls, meanwhile = () => {}) {
  const middleware = [{ name: 'person', wrapToolCall: (_, next) => (meanwhile(), next()) }];
  const decisions = calls.map(() => ({ type: 'approve' }));
  return (await play({ tools: workspaceTools({ root }), middleware }, [calls, 'done'], { decisions })).results;
}

test.each([write, edit('milk', 'eggs')])('an approved $tool fails if the file changed after its diff', async (call) => {
  const [result] = await approve([call], () => fs.appendFileSync(file, 'jam\n'));
  expect(result).toMatch(/^Error \(failed\).*has changed since the diff/);
  expect(content()).toBe('milk\ntea\njam\n');
});

test('an approved new file does not replace one that appeared meanwhile', async () => {
  fs.rmSync(file);
  const [result] = await approve([write], () => fs.writeFileSync(file, ''));
  expect(result).toContain('has changed');
  expect(content()).toBe('');
});

test('an approved write does not bring back a file that was deleted meanwhile', async () => {
  await approve([write], () => fs.rmSync(file));
  expect(content()).toBeUndefined();
});

test('several approved edits of one file in one reply all apply', async () => {
  await approve([edit('milk', 'eggs'), edit('tea', 'jam')]);
  expect(content()).toBe('eggs\njam\n');
});

test("a person's change between two such edits stops the second", async () => {
  await approve([edit('milk', 'eggs'), edit('tea', 'jam')], () => {
    if (content().includes('eggs')) fs.appendFileSync(file, 'rice\n');
  });
  expect(content()).toBe('eggs\ntea\nrice\n');
});
