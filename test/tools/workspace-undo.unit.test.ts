import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { agentTool, defineAgent, defineTool, workspaceTools } from '../../src';
import { scriptedModel } from '../../src/testing';
import { keep } from '../../src/tools/workspace/kept';
import { locateFile } from '../../src/tools/workspace/paths';
import { restore } from '../../src/tools/workspace/restore';
import { fitted } from '../../src/workflows/effects/room';
import { play } from '../support/play';

const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'holdfast-undo-')));
afterAll(() => fs.rmSync(scratch, { recursive: true }));

let root;
beforeEach(() => (root = fs.mkdtempSync(join(scratch, 'case-'))));
const at = (path) => join(root, path);
const content = (path) => fs.readFileSync(at(path), 'utf8');

async function change(path, text) {
  const kept = await keep(await locateFile(root, path), Buffer.from(text));
  fs.mkdirSync(join(at(path), '..'), { recursive: true });
  fs.writeFileSync(at(path), text);
  return kept;
}

describe('restoring', () => {
  test('gives back every byte and the mode, through several changes', async () => {
    const bytes = Buffer.from([0xef, 0xbb, 0xbf, 0xe9, 13, 10, 0, 255]);
    fs.writeFileSync(at('a'), bytes, { mode: 0o750 });
    const changes = [await change('a', 'one'), await change('a', 'two')].reverse();
    for (const kept of [...changes, ...changes]) expect(await restore(kept)).toEqual({});
    expect(fs.readFileSync(at('a'))).toEqual(bytes);
    expect(fs.statSync(at('a')).mode & 0o777).toBe(0o750);
  });

  test('removes a new file and the folders that were made for it, if they are empty', async () => {
    const kept = await change('a/b/c/new', 'text');
    fs.writeFileSync(at('a/mine'), '');
    await restore(kept);
    expect(fs.readdirSync(at('a'))).toEqual(['mine']);
  });

  test('happens once, so that it does not take back what a person has made again', async () => {
    const kept = await change('a', 'text');
    await restore(kept);
    fs.writeFileSync(at('a'), 'text');
    await restore(kept);
    expect(content('a')).toBe('text');
  });

  test.each([
    ['edited', () => fs.writeFileSync(at('a'), 'later')],
    ['deleted', () => fs.rmSync(at('a'))],
    ['replaced by a folder', () => (fs.rmSync(at('a')), fs.mkdirSync(at('a')))],
    ['replaced by a link', () => (fs.renameSync(at('a'), at('b')), fs.symlinkSync('b', at('a')))],
  ])('leaves alone, and names, a file that was %s', async (_, meanwhile) => {
    fs.writeFileSync(at('a'), 'old');
    const kept = await change('a', 'new');
    meanwhile();
    const state = () => fs.statSync(at('a'), { throwIfNoEntry: false, bigint: true })?.ctimeNs;
    const before = state();
    expect(await restore(kept)).toEqual({ cause: '"a" has changed since, so it was left alone.' });
    expect(state()).toBe(before);
  });

  test('says so when the copy is gone or damaged', async () => {
    fs.writeFileSync(at('a'), 'old');
    const kept = await change('a', 'new');
    fs.writeFileSync(at(`.holdfast/undo/${kept.id}.before`), 'ol');
    expect((await restore(kept)).cause).toContain('its copy is damaged');
    fs.rmSync(at('.holdfast'), { recursive: true });
    expect((await restore(kept)).cause).toContain('No copy of "a"');
    expect(content('a')).toBe('new');
  });
});

test('copies are dropped after 30 days', async () => {
  fs.mkdirSync(at('.holdfast/undo'), { recursive: true });
  for (const days of [29, 31]) {
    const time = new Date(Date.now() - days * 86_400_000);
    fs.writeFileSync(at(`.holdfast/undo/${days}`), '');
    fs.utimesSync(at(`.holdfast/undo/${days}`), time, time);
  }
  await change('a', '');
  expect(fs.readdirSync(at('.holdfast/undo')).filter((name) => name.length === 2)).toEqual(['29']);
});

describe('a run', () => {
  const write = (path, content) => ({ tool: 'write_file', args: { path, content } });
  const tools = () => workspaceTools({ root, needsApproval: false });

  test("ends with each file that it changed once, its sub-agents' too", async () => {
    for (const path of ['old', 'same']) fs.writeFileSync(at(path), 'mine');
    const helper = defineAgent({ name: 'helper', instructions: 'Help.', model: scriptedModel([]), tools: tools() });
    const script = [
      [write('new', '1'), write('same', 'mine'), write('new', '2'), write('../out', '')],
      { tool: 'helper', args: { task: 'Edit.' } },
      { tool: 'edit_file', args: { path: 'old', old_text: 'mine', new_text: 'theirs' } },
      'edited',
      'done',
    ];
    const { changedFiles } = await play({ tools: [...tools(), agentTool(helper, { description: '' })] }, script);
    expect(changedFiles).toEqual([
      { path: 'new', change: 'created' },
      { path: 'old', change: 'modified' },
    ]);
    expect(content('.holdfast/.gitignore')).toBe('*\n');
  });

  test('that fails leaves its files as they are, and says how to restore them', async () => {
    const definition = { tools: tools(), limits: { modelCalls: 1 }, onLimit: 'fail', onFailure: 'undo' };
    expect(await play(definition, [write('new', 'text'), 'done'])).toMatchObject({
      status: 'failed',
      changedFiles: [{ path: 'new' }],
      undo: { undone: [], notUndone: [{ path: 'new', cause: expect.stringContaining('holdfast undo') }] },
    });
    expect(content('new')).toBe('text');
  });

  test('keeps files through a copied definition, and not through a wrapper, which may do more', async () => {
    const { definition } = tools().find(({ name }) => name === 'write_file');
    const copy = defineTool({ ...definition, name: 'copy' });
    const wrapper = defineTool({ ...definition, name: 'wrapper', run: (...args) => definition.run(...args) });
    const calls = ['copy', 'wrapper'].map((tool) => ({ ...write(tool, ''), tool }));
    expect((await play({ tools: [copy, wrapper] }, [calls, 'done'])).changedFiles).toMatchObject([{ path: 'copy' }]);
  });

  test('that has to forget changes says that something stands', () => {
    const effect = (id) => ({ callId: id, file: { path: 'x'.repeat(100) }, outcome: { type: 'done' } });
    let kept = [];
    for (let id = 0; id < 50; id++) kept = fitted([...kept, effect(id)], 2_000);
    expect(kept.length).toBeLessThan(15);
    expect(kept.filter(({ outcome }) => outcome.type !== 'done')).toMatchObject([
      { outcome: { type: 'undo_failed', cause: expect.stringContaining('holdfast undo') } },
    ]);
  });
});
