import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { applyPatch } from 'diff';
import fc from 'fast-check';
import { jsonBytes } from '../../src/text';
import { MAX_BYTES } from '../../src/protocol';
import { workspaceTools } from '../../src/tools/workspace';

const scratch = fs.mkdtempSync(join(tmpdir(), 'holdfast-files-'));
afterAll(() => fs.rmSync(scratch, { recursive: true }));

function workspace(files = {}, links = {}) {
  const root = join(fs.mkdtempSync(join(scratch, 'case-')), 'root');
  const at = (path) => join(root, path);
  fs.mkdirSync(root);
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(at(path)), { recursive: true });
    fs.writeFileSync(at(path), content);
  }
  for (const [path, target] of Object.entries(links)) fs.symlinkSync(target, at(path));
  const tools = Object.fromEntries(workspaceTools({ root }).map((tool) => [tool.name, tool.definition]));
  const call = (name, args) => tools[name].run(tools[name].input.parse(args), { signal: new AbortController().signal });
  return {
    at,
    call,
    preview: (name, args) => tools[name].preview(args),
    content: (path, encoding = 'utf8') => fs.readFileSync(at(path), encoding),
    read: (path, rest) => call('read_file', { path, ...rest }),
    write: (path, content) => call('write_file', { path, content }),
    edit: (path, old_text, new_text, rest) => call('edit_file', { path, old_text, new_text, ...rest }),
    list: (args = {}) => call('list_files', args),
    search: (pattern, path) => call('search_files', { pattern, path }),
  };
}

const failure = (kind, message = /./) => ({ kind, message: expect.stringMatching(message) });
const numbered = (count, text = 'line') =>
  Array.from({ length: count }, (_, index) => `${text} ${index + 1}\n`).join('');

describe('options', () => {
  const policies = (options) =>
    Object.fromEntries(
      workspaceTools({ root: '.', ...options }).map(({ name, policy, definition }) => [
        name,
        [policy.effect, policy.local && 'local', definition.needsApproval && 'ask', policy.taskQueue]
          .filter(Boolean)
          .join(' '),
      ]),
    );

  test('reads are local, and changes and commands are writes that ask', () => {
    expect(policies({})).toEqual({
      read_file: 'read local',
      list_files: 'read local',
      search_files: 'read local',
      write_file: 'write ask',
      edit_file: 'write ask',
      run_shell: 'write ask',
      run_python: 'write ask',
    });
  });

  test('a task queue moves every tool, and approvals can be lifted', () => {
    const distinct = new Set(Object.values(policies({ taskQueue: 'box', needsApproval: false })));
    expect([...distinct]).toEqual(['read box', 'write box']);
  });

  test('a misspelt or missing option is refused by name', () => {
    expect(() => workspaceTools({ root: '.', approval: false })).toThrow(/unknown option "approval"/);
    expect(() => workspaceTools({})).toThrow(/root/);
  });

  test('a root that is missing is reported and not created', async () => {
    const { at, write } = workspace();
    fs.rmdirSync(at('.'));
    await expect(write('a', 'x')).rejects.toMatchObject(failure('failed', /not a folder on this worker/));
    expect(fs.existsSync(at('.'))).toBe(false);
  });
});

describe('the boundary', () => {
  const secrets = [
    '../out/a',
    '../root-two/a',
    '.env',
    'app/.env.local',
    '.ENV.prod',
    'app/.holdfast/db',
    '.envs/a',
    'prod.env',
    'linked',
  ];
  const guarded = () =>
    workspace(
      { ...Object.fromEntries(secrets.map((path) => [path, 'secret'])), open: 'no secret', '.gitignore': '!.env\n' },
      {
        'to-file': '../out/a',
        'to-folder': '../out',
        'to-env': '.env',
        'to-state': 'app/.holdfast',
        '.envrc': 'linked',
      },
    );

  test.each([...secrets, 'to-file', 'to-folder/a', 'to-folder/new/b', 'to-env', 'to-state/db', '.envrc', '.env.new'])(
    'every file tool is denied %s',
    async (path) => {
      const { read, write, edit, list, search, preview, content } = guarded();
      for (const use of [read, (path) => write(path, 'x'), (path) => edit(path, 'secret', 'x')])
        await expect(use(path)).rejects.toMatchObject(failure('permission_denied'));
      await expect(list({ path })).rejects.toMatchObject(failure('permission_denied'));
      await expect(search('.', path)).rejects.toMatchObject(failure('permission_denied'));
      expect(await preview('write_file', { path, content: 'x' })).toMatch(/^No diff/);
      expect(secrets.map((each) => content(each))).toEqual(secrets.map(() => 'secret'));
    },
  );

  test('no pattern lists or finds a denied file', async () => {
    const { list, search } = guarded();
    for (const pattern of ['*', '**', '**/*', '!nothing']) expect(await list({ pattern })).toBe('.gitignore\nopen');
    for (const pattern of ['.env*', '**/.holdfast/**', 'to-folder/*'])
      expect(await list({ pattern })).toMatch(/No files/);
    expect(await search('secret')).toBe('open:1:no secret');
  });

  test('nothing is written through a link to nothing', async () => {
    const { at, write } = workspace({}, { dangling: '../new', env: '.env', loop: 'missing/../loop' });
    for (const path of ['dangling', 'dangling/a', 'env', 'loop'])
      await expect(write(path, 'x')).rejects.toMatchObject(failure('not_found', /link/));
    expect([fs.existsSync(at('../new')), fs.existsSync(at('.env'))]).toEqual([false, false]);
  });

  test('links and absolute paths that stay inside work, and a link stays a link', async () => {
    const { at, read, edit, content } = workspace({ 'real/..a': 'one' }, { link: 'real/..a', '../alias': 'root' });
    await edit('link', 'one', 'two');
    expect([content('real/..a'), fs.readlinkSync(at('link'))]).toEqual(['two', 'real/..a']);
    expect(await read(at('../alias/link'))).toBe('two');
  });

  test('a named pipe is refused, not opened', async () => {
    const { at, read, write, search } = workspace({ a: 'text' });
    execFileSync('mkfifo', [at('pipe')]);
    for (const use of [() => read('pipe'), () => write('pipe', 'x'), () => search('x', 'pipe')])
      await expect(use()).rejects.toMatchObject(failure('invalid_arguments', /pipe, socket or device/));
    expect(await search('text')).toBe('a:1:text');
  });
});

describe('read_file', () => {
  test('a missing path suggests listing or searching, and a folder is named as one', async () => {
    const { read } = workspace({ 'config/config.py': '' });
    const hint = 'Find it with list_files (pattern "config.py") or search_files.';
    await expect(read('config.py')).rejects.toMatchObject({ kind: 'not_found', hint });
    await expect(read('config')).rejects.toMatchObject(failure('invalid_arguments', /folder/));
  });

  test('pages go by line and say how to read on', async () => {
    const { read } = workspace({ a: `\uFEFF${numbered(4)}` });
    expect(await read('a', { offset: 0 })).toBe(numbered(4));
    expect(await read('a', { offset: 2, limit: 2 })).toBe(
      'line 2\nline 3\n\n[Lines 2-3 of a 31-byte file. Read on with offset 4.]',
    );
    expect(await read('a', { offset: 4, limit: 1 })).toBe('line 4\n');
    await expect(read('a', { offset: 5 })).rejects.toMatchObject(failure('invalid_arguments', /ends at line 4/));
  });

  test('following the notices gives the whole of a large file, each page within the limit', async () => {
    const text = numbered(5000, '名前\u0001"😀'.repeat(3));
    const { read } = workspace({ a: text });
    let seen = '';
    for (let offset = 1; offset;) {
      const page = await read('a', { offset });
      expect(jsonBytes(page)).toBeLessThan(MAX_BYTES.result);
      const notice = /\n\[Lines .* offset (\d+)\.\]$/.exec(page);
      seen += page.slice(0, notice?.index);
      offset = Number(notice?.[1]);
    }
    expect(seen).toBe(text);
  });

  test('a huge line is cut, and the lines after it can be read', async () => {
    const { read } = workspace({ a: `x${'😀'.repeat(500_000)}\nnext\n` });
    const page = await read('a');
    expect(page).toMatch(/^x😀😀.*\n\n\[Line 1 is too long .* offset 2\.\]$/u);
    expect([page.isWellFormed(), jsonBytes(page) < MAX_BYTES.result]).toEqual([true, true]);
    expect(await read('a', { offset: 2 })).toBe('next\n');
  });

  test('binary and empty files are said to be so', async () => {
    const { read, edit } = workspace({ image: Buffer.from([137, 80, 0, 1]), empty: '' });
    expect(await read('image')).toMatch(/binary file of 4 bytes/);
    expect(await read('empty')).toBe('["empty" is empty.]');
    await expect(edit('image', 'P', 'Q')).rejects.toMatchObject(failure('failed', /binary/));
  });
});

describe('write_file and edit_file', () => {
  test('a write creates folders, and is refused where a file is in the way', async () => {
    const { write, content } = workspace();
    expect(await write('a/b/n.txt', '名前\n')).toBe('Created a/b/n.txt (7 bytes).');
    expect(content('a/b/n.txt')).toBe('名前\n');
    for (const path of ['a/b/n.txt/c', 'a/b/n.txt/c/d', 'new/'])
      await expect(write(path, '')).rejects.toMatchObject(failure('invalid_arguments'));
  });

  test('a change replaces the file in one step and keeps its mode', async () => {
    const { at, write, edit, content } = workspace({ 'run.sh': 'old' });
    fs.chmodSync(at('run.sh'), 0o775);
    const reader = fs.openSync(at('run.sh'));
    await write('run.sh', 'new');
    await edit('run.sh', 'new', 'newer');
    expect([fs.readFileSync(reader, 'utf8'), content('run.sh')]).toEqual(['old', 'newer']);
    expect(fs.statSync(at('run.sh')).mode & 0o777).toBe(0o775);
    expect(fs.readdirSync(at('.'))).toEqual(['run.sh']);
    fs.closeSync(reader);
  });

  test.each([
    ['is literal', 'p=(a.*)\n', '(a.*)', '$& $$ $1', 'p=$& $$ $1\n'],
    ['keeps the BOM and CRLF', '\uFEFFa\r\nb\r\nc\r\n', 'a\nb', 'x\ny', '\uFEFFx\r\ny\r\nc\r\n'],
    ['takes CRLF in its arguments', 'a\nb\n', 'a\r\nb', 'x\r\ny', 'x\ny\n'],
    ['gives new lines the end of their neighbours', 'a\nb\r\nc\n', 'b', 'x\ny', 'a\nx\r\ny\r\nc\n'],
    ['keeps mixed ends when it adds a line', 'a\nb\r\nc\nd', 'a\nb\nc\nd', 'x\na\nb\nc\nd', 'x\na\nb\r\nc\nd'],
    ['keeps mixed ends when it drops a line', 'a\nb\r\nc\nd', 'a\nb\nc\n', 'b\nc\n', 'b\r\nc\nd'],
    ['extends a last line that has no end', 'a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'],
  ])('an edit %s', async (_, before, oldText, newText, after) => {
    const { edit, content } = workspace({ a: before });
    await edit('a', oldText, newText);
    expect(content('a')).toBe(after);
  });

  test('an edit keeps every byte that it does not replace', async () => {
    const { at, edit, content } = workspace();
    const bytes = fc.string({ unit: fc.constantFrom('a', '\r', '\n', '\r\n', '\xe9', '\xff', '\xc3') });
    const keepsBytes = fc.asyncProperty(bytes, bytes, async (before, after) => {
      fs.writeFileSync(at('a'), `${before}OLD${after}`, 'latin1');
      await edit('a', 'OLD', 'new');
      expect(content('a', 'latin1')).toBe(`${before}new${after}`);
    });
    await fc.assert(keepsBytes, { seed: 7, numRuns: 30 });
  });

  test('an edit must match once unless it replaces all', async () => {
    const { edit, content } = workspace({ a: 'x\naaa\nx\n' });
    await expect(edit('a', 'x', 'y')).rejects.toMatchObject(failure('invalid_arguments', /line 1 and last at line 3/));
    await expect(edit('a', 'aa', 'y')).rejects.toMatchObject(failure('invalid_arguments', /more than once/));
    await expect(edit('a', 'z', 'y')).rejects.toMatchObject(failure('not_found'));
    await expect(edit('a', 'x', 'x')).rejects.toMatchObject(failure('invalid_arguments', /the same/));
    expect(await edit('a', 'x', 'xx', { replace_all: true })).toBe(
      'Edited a: replaced 2 matches, the first at line 1.',
    );
    expect(content('a')).toBe('xx\naaa\nxx\n');
  });

  test('edits of one file at the same time all land', async () => {
    const { edit, content } = workspace({ a: 'a b c d' });
    await Promise.all([...'abcd'].map((letter) => edit('a', letter, letter.toUpperCase())));
    expect(content('a')).toBe('A B C D');
  });

  test('a file too large to hold is not edited', async () => {
    const { at, edit } = workspace({ a: 'x' });
    fs.truncateSync(at('a'), 50_000_000);
    await expect(edit('a', 'x', 'y')).rejects.toMatchObject(failure('failed', /over the limit/));
  });

  test('a preview is a unified diff of what the call then does', async () => {
    const { preview, call, content } = workspace({ a: numbered(20) });
    const args = { path: 'a', old_text: 'line 10\n', new_text: 'ten\n' };
    const diff = await preview('edit_file', args);
    expect(content('a')).toBe(numbered(20));
    await call('edit_file', args);
    expect(applyPatch(numbered(20), diff)).toBe(content('a'));
    expect(await preview('edit_file', args)).toMatch(/^No diff.*old_text was not found/);
    expect(await preview('write_file', { path: 'b', content: 'hi\n' })).toBe(
      '--- /dev/null\n+++ b/b\n@@ -0,0 +1,1 @@\n+hi\n',
    );
  });

  test('a preview gives up on a diff that would take too long', async () => {
    const { preview } = workspace({ a: numbered(40_000) });
    expect(await preview('write_file', { path: 'a', content: numbered(20_000, 'x') })).toMatch(/differ too much/);
  });
});

describe('files as people save them', () => {
  const legacy = Buffer.from('one\ncaf\xe9 open\n', 'latin1');

  const savedAs = {
    'windows-1252': (text) => Buffer.from(text.replaceAll('€', '\x80'), 'latin1'),
    'utf-16le': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
    'utf-16be': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
  };

  test.each(Object.entries(savedAs))('a file in %s is read, and keeps its encoding when edited', async (name, save) => {
    const { read, edit, preview, content } = workspace({ a: save('Ware;Preis\r\nKäse;12 €\r\nTee;3 €\r\n') });
    expect(await read('a', { offset: 2 })).toBe(
      `Käse;12 €\r\nTee;3 €\r\n\n[Read as ${name}. edit_file keeps that encoding; write_file writes UTF-8.]`,
    );
    const diff = await preview('edit_file', { path: 'a', old_text: 'Käse', new_text: 'Öl' });
    expect(diff).toContain('-Käse;12 €\r\n+Öl;12 €\r\n');
    expect(await preview('write_file', { path: 'a', content: 'Öl' })).toContain(`changes from ${name} to utf-8`);
    await edit('a', 'Käse;12 €\n', 'Öl;9 €\nSüßes;1 €\n');
    expect(content('a', null)).toEqual(save('Ware;Preis\r\nÖl;9 €\r\nSüßes;1 €\r\nTee;3 €\r\n'));
  });

  test('an edit is refused if the encoding could not hold the new text, or the old bytes', async () => {
    const damaged = Buffer.concat([savedAs['utf-16le']('open'), Buffer.from([10])]);
    const { edit, content } = workspace({ legacy, damaged, plain: 'open' });
    await expect(edit('legacy', 'open', '開')).rejects.toMatchObject(failure('failed', /lacks a character/));
    await expect(edit('damaged', 'open', 'shut')).rejects.toMatchObject(failure('failed', /an edit would lose/));
    await edit('plain', 'open', '開');
    expect([content('legacy', null), content('damaged', null), content('plain')]).toEqual([legacy, damaged, '開']);
  });

  test.each(['cafe\u0301 open', 'café\u00a0open'])('an edit that misses %j names the look-alike', async (a) => {
    const hint = expect.stringContaining('only look the same');
    await expect(workspace({ a }).edit('a', 'café open', 'x')).rejects.toMatchObject({ kind: 'not_found', hint });
  });

  test('a search for accents that finds nothing says what it cannot see', async () => {
    const { search } = workspace({ legacy, mac: 'cafe\u0301' });
    expect(await search('café')).toMatch(/^\[No matches.*ASCII parts/);
    expect(await search('caf')).toBe('legacy:2:caf\uFFFD open\nmac:1:cafe\u0301');
  });

  test('a BOM hides neither the first line from a search nor the first rule of .gitignore', async () => {
    const { search } = workspace({
      '.gitignore': '\uFEFF*.log\r\n',
      'a.log': 'hit',
      utf8: '\uFEFFhit\r\n',
      utf16: Buffer.from('\uFEFFhit\r\n', 'utf16le'),
    });
    expect(await search('^hit$')).toBe('utf16:1:hit\nutf8:1:hit');
  });
});

describe('list_files and search_files', () => {
  const project = {
    '.gitignore': '*.log\nbuild/\n/src/made.ts\n',
    '.github/ci.yml': 'hit',
    'a.ts': 'miss\r\nhit\r\n',
    'debug.log': 'hit',
    'build/out.ts': 'hit',
    'src/b.ts': 'hit',
    'src/made.ts': 'hit',
    'src/trace.log': 'hit',
    'src/deep/c.py': 'hit',
  };

  test.each([
    ['outside a repository', {}],
    ['in a repository', { '.git/HEAD': 'hit', '../.gitignore': '*\n' }],
  ])('.gitignore is honoured %s, whatever the pattern', async (_, extra) => {
    const { list, search } = workspace({ ...project, ...extra });
    expect(await list()).toBe('.github/ci.yml\n.gitignore\na.ts\nsrc/b.ts\nsrc/deep/c.py');
    expect(await list({ pattern: '**/*' })).toBe(await list());
    expect(await list({ pattern: '*.log' })).toMatch(/^\[No files match/);
    expect(await list({ path: 'src' })).toBe('src/b.ts\nsrc/deep/c.py');
    expect(await search('hit$')).toBe('.github/ci.yml:1:hit\na.ts:2:hit\nsrc/b.ts:1:hit\nsrc/deep/c.py:1:hit');
    expect(await search('hit', 'src')).toBe('src/b.ts:1:hit\nsrc/deep/c.py:1:hit');
  });

  test.each([
    [{ pattern: '*.ts' }, 'a.ts\nsrc/b.ts'],
    [{ pattern: './*.ts' }, 'a.ts'],
    [{ pattern: 'src/**/*.{ts,py}' }, 'src/b.ts\nsrc/deep/c.py'],
    [{ path: 'src', pattern: 'deep/*' }, 'src/deep/c.py'],
    [{ path: 'src', pattern: '!*.py' }, 'src/b.ts'],
    [{ path: 'build' }, 'build/out.ts'],
    [{ path: 'a.ts' }, 'a.ts'],
  ])('listing %j gives paths that the other tools take', async (args, files) => {
    expect(await workspace(project).list(args)).toBe(files);
  });

  test('patterns and paths are never flags', async () => {
    const { list, search } = workspace({ '--help': 'use --version\n', '-': 'dash\n' });
    expect(await search('--version')).toBe('--help:1:use --version');
    expect(await search('use', '--help')).toBe('--help:1:use --version');
    expect(await search('dash', '-')).toBe('-:1:dash');
    expect(await list({ pattern: '--help' })).toBe('--help');
  });

  test('no match is a result, and a broken pattern is explained', async () => {
    const { list, search } = workspace({ a: 'call(x)' });
    expect(await search('absent')).toMatch(/^\[No matches/);
    expect(await search('(?<=call\\()x')).toBe('a:1:call(x)');
    await expect(search('call(')).rejects.toMatchObject(failure('invalid_arguments', /unclosed group/));
    await expect(list({ pattern: '{a' })).rejects.toMatchObject(failure('invalid_arguments', /glob/));
  });

  test('a long listing keeps the top of the tree', async () => {
    const many = Object.fromEntries(Array.from({ length: 600 }, (_, index) => [`a/${index}`, '']));
    expect(await workspace({ ...many, z: '' }).list()).toMatch(/\nz\n\n\[500 of 601 files.*Narrow/);
  });

  test('a search with too many or too long matches stays within the limit and says so', async () => {
    const { search } = workspace({ short: numbered(50_000), long: numbered(300, '名'.repeat(2000)) });
    expect(await search('line')).toMatch(/short:200:line 200\n\n\[The first 200 matches/);
    const long = await search('名');
    expect(long).toMatch(/^long:1:名+ \[\.\.\. omitted[^]*\[The first \d+ matches/);
    expect(jsonBytes(long)).toBeLessThan(MAX_BYTES.result);
  });
});

test('~ is the home folder, and a name that only starts with it is a file', async () => {
  const { at, read, write } = workspace({ '~lock': 'held' });
  await expect(read('~/holdfast-no-such-file')).rejects.toMatchObject(failure('permission_denied'));
  await write('./~/note', 'meant');
  expect(fs.readdirSync(at('~'))).toEqual(['note']);
  expect(await read('~lock')).toMatch(/^held/);
});
