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

describe('a call that is sure to fail', () => {
  const call = (tool, args) => ({ tool, args });
  const other = call('write_file', { path: 'other.md', content: '' });
  async function asked(calls) {
    const decisions = calls.map(() => ({ type: 'approve' }));
    const { approvals, results } = await play({ tools: workspaceTools({ root }) }, [calls, 'done'], { decisions });
    return { asked: approvals.map(({ tool }) => tool), last: results.at(-1) };
  }

  test.each([
    [edit('rice', 'jam'), /not_found.*old_text was not found[^]*Read the file again/],
    [call('edit_file', { path: 'none.md', old_text: 'a', new_text: 'b' }), /not_found/],
    [call('write_file', { path: '../out', content: '' }), /permission_denied/],
    [call('write_file', { path: 'todo.md/below', content: '' }), /a part of its path is a file/],
    [call('run_shell', { command: 'echo \0' }), /NUL/],
  ])('is put to nobody: %j', async (doomed, error) => {
    expect(await asked([doomed])).toEqual({ asked: [], last: expect.stringMatching(error) });
  });

  test('is put to nobody after a change of another file', async () => {
    expect(await asked([other, edit('rice', 'jam')])).toMatchObject({ asked: ['write_file'] });
  });

  test('is asked about if an earlier call may mend it', async () => {
    expect(await asked([write, edit('eggs', 'jam')])).toEqual({
      asked: ['write_file', 'edit_file'],
      last: expect.stringContaining('Edited todo.md'),
    });
    const tools = workspaceTools({ root });
    const calls = [
      call('run_shell', { command: 'true' }),
      edit('rice', 'jam'),
      call('write_file', { path: '.env', content: '' }),
    ];
    const { approvals } = await play({ tools }, [calls, 'done']);
    expect(approvals.map(({ tool }) => tool)).toEqual(['run_shell', 'edit_file']);
  });
});
