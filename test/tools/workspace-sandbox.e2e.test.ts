import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import os from 'node:os';
import { dirname, join } from 'node:path';
import { defineTool } from '../../src';
import { signInByFile } from '../../src/cli/serve/sign-in';
import { workspaceTools } from '../../src/tools/workspace';
import { agentsFiles } from '../../src/tools/workspace/sandbox/agents-files';
import { unreadBy } from '../../src/tools/workspace/unread';
import { play } from '../support/play';

// Not under /tmp, all of which the sandbox hides.
const scratch = fs.realpathSync(fs.mkdtempSync('/var/tmp/holdfast-sandbox-test-'));
const underTmp = fs.mkdtempSync('/tmp/holdfast-sandbox-test-');
const home = join(scratch, 'home');
const opened = [];
beforeEach(() => jest.spyOn(os, 'homedir').mockReturnValue(home));
afterEach(async () => {
  jest.restoreAllMocks();
  for (const tool of opened.splice(0)) await tool.close?.();
});
afterAll(() => [scratch, underTmp].forEach((folder) => fs.rmSync(folder, { recursive: true })));

function put(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(folder, path)), { recursive: true });
    fs.writeFileSync(join(folder, path), content, { mode: 0o755 });
  }
}

function workspace(files = {}, sandbox = true, base = scratch) {
  const root = join(fs.mkdtempSync(join(base, 'case-')), 'root');
  fs.mkdirSync(root);
  put(root, files);
  const tools = workspaceTools({ root, sandbox });
  opened.push(...tools);
  const call = (name, args) => tools.find((tool) => tool.name === name).definition.run(args, new AbortController());
  return {
    root,
    call,
    shell: (command) => call('run_shell', { command }),
    git: (...args) => execFileSync('git', args, { cwd: root, stdio: 'pipe', encoding: 'utf8' }),
    content: (path) => (fs.existsSync(join(root, path)) ? fs.readFileSync(join(root, path), 'utf8') : undefined),
  };
}

test.each([
  ['elsewhere', scratch],
  ['under /tmp', underTmp],
])('a command writes only in a workspace %s, and is told why', async (_, base) => {
  const { shell, content } = workspace({ '../notes': 'mine' }, true, base);
  const result = await shell('echo made > made; ln -s ../notes link; echo x >> link; echo x >> ../notes');
  expect(result).toMatch(/^Exit code 1\.[^]*Read-only file system[^]*\[The sandbox may have refused this/);
  expect({ made: content('made'), notes: content('../notes') }).toEqual({ made: 'made\n', notes: 'mine' });
});

test('the temporary folder is its own, and lasts from one command to the next', async () => {
  const { shell, call } = workspace();
  await shell('echo kept > "$TMPDIR/note"');
  const code = `import os\nprint(open('/tmp/note').read(), os.path.exists('${underTmp}'))`;
  expect(await call('run_python', { code })).toBe('Exit code 0.\nkept\n False\n');
});

test('secrets are unreadable at any depth, through links, and after a move', async () => {
  const names = ['.env', '.ENV.local', 'api/.env', '.holdfast/db', 'linked', '../.env', 'own/key', 'api/prod.env'];
  const { root, shell, content } = workspace(Object.fromEntries(names.map((name) => [name, 'quince'])), {
    hidden: ['own'],
  });
  put(home, { '.ssh/id': 'quince', '.aws/credentials': 'quince', '.npmrc': 'quince', '.nvm/plain': 'pear' });
  fs.symlinkSync('linked', join(root, '.env.linked'));
  const result = await shell(
    `cat ${names.join(' ')} .env.linked ${home}/{.ssh/id,.aws/credentials,.npmrc,.nvm/plain} /proc/*/root${root}/.env
     ln .env hard; cp .env copy; mv .env moved; cat hard copy moved; echo x > .env; mv api node_modules`,
  );
  expect(result).toMatch(/Permission denied[^]*pear/);
  expect(result + (await shell('cat node_modules/.env'))).not.toContain('quince');
  expect(content('.env')).toBe('quince');
});

test('a secret stays hidden when a command renames a folder above it', async () => {
  const files = { 'config/prod/key': 'quince', 'api/.env': 'quince' };
  const { shell, content } = workspace(files, { hidden: ['config/prod/key'] });
  await shell('mv config/prod config/old; mv config moved; mkdir new; mv api new/.git');
  expect(content('new/.git/.env')).toBe('quince');
  expect(await shell('grep -r quin[c]e .')).not.toContain('quince');
  expect(content('config/prod/key')).toBe('quince');
});

test('git can compare and add a template of .env', async () => {
  const { shell, git } = workspace({ '.env.example': 'KEY=\n', 'api/.env.sample': 'KEY=\n', notes: 'old\n' });
  git('init');
  git('add', '.');
  expect(await shell('echo new > notes; git diff && git add . && cat .env.example')).toMatch(
    /^Exit code 0[^]*\+new\nKEY=/,
  );
});

test('a server on this machine is reached only if the network is allowed', async () => {
  let requests = 0;
  const server = createServer((_, response) => response.end(`request ${++requests}`)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const code = `import http.client as h\nc = h.HTTPConnection('127.0.0.1', ${server.address().port})\nc.request('GET', '/')\nprint(c.getresponse().read())`;
  try {
    expect(await workspace().call('run_python', { code })).toMatch(/^Exit code 1\.[^]*It has no network/);
    expect(await workspace({}, { network: true }).call('run_python', { code })).toContain('request 1');
  } finally {
    server.close();
  }
});

test("a command can commit, and cannot change git's hooks or config or the agents file", async () => {
  const files = { 'agents.ts': 'mine', 'src/bots.ts': 'mine', '.husky/pre-push': 'mine' };
  const { root, shell, git, content } = workspace(files);
  agentsFiles.add(join(root, 'src/bots.ts'));
  git('init');
  git('init', 'nested');
  git('config', 'core.hooksPath', '.husky');
  const guarded = [...Object.keys(files), '.git/config', '.git/hooks/pre-commit', 'nested/.git/config'];
  const before = guarded.map(content);
  await shell(`mv .git old; mv src lib; for f in ${guarded.join(' ')}; do rm -f $f; echo theirs >> $f; done`);
  expect(guarded.map(content)).toEqual(before);
  await shell('git add agents.ts && git -c user.name=Test -c user.email=test@example.com commit -m First');
  expect(git('log', '--format=%s')).toBe('First\n');
  expect(await shell('git status')).not.toMatch(/warning|sandbox may/);
});

test("the scripts that Husky's hooks run, and those that hooks link to, are read-only", async () => {
  const files = { '.husky/_/pre-commit': 'mine', '.husky/pre-commit': 'mine', 'scripts/check': 'mine' };
  const { root, shell, call, git, content } = workspace(files);
  git('init');
  git('config', 'core.hooksPath', '.husky/_');
  fs.mkdirSync(join(root, '.git/hooks'), { recursive: true });
  fs.symlinkSync('../../scripts/check', join(root, '.git/hooks/pre-commit'));
  fs.symlinkSync('../../scripts/absent', join(root, '.git/hooks/pre-push'));
  const guarded = [...Object.keys(files), '.husky/pre-push', 'scripts/absent'];
  const before = guarded.map(content);
  await shell(`for f in ${guarded.join(' ')} scripts/other; do rm -f $f; echo theirs >> $f; done`);
  expect(guarded.map(content)).toEqual(before);
  expect(content('scripts/other')).toBe('theirs\n');
  for (const path of guarded)
    await expect(call('write_file', { path, content: 'theirs' })).rejects.toThrow('read-only in the sandbox');
});

test('the auth file of `holdfast serve` is read-only', async () => {
  const source = 'export const authenticate = () => undefined;';
  const { root, shell, content } = workspace({ 'auth.ts': source });
  await signInByFile(join(root, 'auth.ts'));
  await shell('echo theirs > auth.ts');
  expect(content('auth.ts')).toBe(source);
});

test('what a command creates in the place of such a file is set aside', async () => {
  const { root, shell, git, content } = workspace();
  git('init');
  const paths = ['agents.ts', '.env', '.git/commondir'];
  const result = await shell(`for f in ${paths.join(' ')}; do echo theirs > $f; done`);
  expect(paths.filter((path) => fs.existsSync(join(root, path)))).toEqual([]);
  expect(content(/agents\.ts was renamed to ([\w.-]+\w)/.exec(result)[1])).toBe('theirs\n');
});

test.each(['agents.ts', '.git/hooks/pre-commit', 'new/.git/config', 'hooks/pre-push', 'deploy/run.sh'])(
  'the file tools do not write %s either',
  async (path) => {
    const { root, call, git, content } = workspace({}, { readOnly: ['deploy'] });
    git('init');
    fs.mkdirSync(join(root, '.git/hooks'), { recursive: true });
    fs.symlinkSync('.git/hooks', join(root, 'hooks'));
    await expect(call('write_file', { path, content: 'theirs' })).rejects.toMatchObject({
      kind: 'permission_denied',
      message: expect.stringContaining('read-only in the sandbox'),
    });
    expect(content(path)).toBeUndefined();
  },
);

test('the file tools do not read what is hidden, as when the workspace is the home folder', async () => {
  const files = { '.ssh/id': 'quince', 'own [1]/key': 'quince', 'src/own [1]/key': 'quince jam' };
  const { root, call } = workspace(files, { hidden: ['own [1]'] });
  jest.spyOn(os, 'homedir').mockReturnValue(root);
  expect(await call('search_files', { pattern: 'quince' })).toBe('src/own [1]/key:1:quince jam');
  expect(await call('list_files', {})).toBe('src/own [1]/key');
  expect(await call('list_files', { pattern: 'id' })).toMatch(/^\[No files match/);
  for (const tool of ['read_file', 'list_files', 'search_files', 'write_file'])
    for (const path of ['.ssh/id', 'own [1]/key'])
      await expect(call(tool, { path, pattern: 'q', content: '' })).rejects.toThrow('hidden by the sandbox');
});

test("the workspace's programs are on the PATH inside the sandbox only", async () => {
  const fake = '#!/bin/sh\necho fake\n';
  const { root, shell } = workspace({ 'bin/bwrap': fake, 'bin/lint': '#!/bin/sh\necho linted\n' });
  jest.replaceProperty(process, 'env', { PATH: `${root}/bin:bin:${process.env.PATH}` });
  expect(await shell('lint')).toBe('Exit code 0.\nlinted\n');
});

test('`writable` opens another folder', async () => {
  put(home, { '.cache/old': '' });
  await workspace({}, { writable: ['~/.cache'] }).shell(`echo new > ${home}/.cache/new`);
  expect(fs.readFileSync(join(home, '.cache/new'), 'utf8')).toBe('new\n');
});

test('with no bubblewrap nothing runs, and the error says how to install it', async () => {
  const bin = fs.mkdtempSync(join(scratch, 'bin-'));
  for (const name of ['bash', 'cat', 'env', 'sleep', 'true'])
    fs.symlinkSync(execFileSync('which', [name], { encoding: 'utf8' }).trim(), join(bin, name));
  jest.replaceProperty(process, 'env', { PATH: bin });
  const { shell, content } = workspace();
  await expect(shell('echo x > made')).rejects.toThrow(
    /bwrap: command not found.*apt install bubblewrap.*--no-sandbox.*`sandbox: false`/,
  );
  expect(content('made')).toBeUndefined();
});

test.each(['setting up uid map: Permission denied', 'loopback: Failed RTM_NEWADDR: Operation not permitted'])(
  'when bubblewrap says "%s", as on Ubuntu 24.04, the error names the AppArmor profile',
  async (words) => {
    const bin = fs.mkdtempSync(join(scratch, 'bin-'));
    put(bin, { bwrap: `#!/bin/sh\necho 'bwrap: ${words}' >&2; exit 1` });
    jest.replaceProperty(process, 'env', { PATH: `${bin}:${process.env.PATH}` });
    await expect(workspace().shell('true')).rejects.toThrow(/AppArmor profile bwrap-userns-restrict.*--no-sandbox/);
  },
);

test('an executor that throws has run nothing, and the error says so', async () => {
  const executor = () => Promise.reject(new Error('no jail'));
  await expect(workspace({}, { executor }).shell('true')).rejects.toMatchObject({
    name: 'ToolError',
    message: 'The command did not start: no jail',
  });
});

describe.each([
  ['elsewhere', scratch],
  ['under /tmp', underTmp],
])('a home folder %s', (_, base) => {
  let own;
  beforeEach(() => jest.spyOn(os, 'homedir').mockReturnValue((own = fs.mkdtempSync(join(base, 'home-')))));

  test('shows only the workspace, toolchains and what `readable` names', async () => {
    const secrets = [
      'notes',
      'other/key',
      '.config/new-tool/token',
      '.cargo/credentials.toml',
      'moved/credentials',
      '.env',
    ];
    put(own, Object.fromEntries(secrets.map((name) => [name, 'quince'])));
    put(own, {
      '.cargo/bin/a': 'pear ',
      'data/b': 'plum ',
      'moved/c': 'fig ',
      'own/bin/lint': '#!/bin/sh\necho linted',
    });
    fs.symlinkSync('moved', join(own, '.gem'));
    const { root, shell, content } = workspace({}, { readable: ['~/data'] }, own);
    fs.symlinkSync(join(own, 'other'), join(root, 'bin'));
    jest.replaceProperty(process, 'env', { HOME: own, PATH: `${own}/own/bin:${own}:${root}/bin:${process.env.PATH}` });
    expect(await shell('echo x > made; cd; cat .cargo/bin/a data/b .gem/c; lint')).toBe(
      'Exit code 0.\npear plum fig linted\n',
    );
    expect(content('made')).toBe('x\n');
    expect(await shell(`cat bin/key; cd; cat ${secrets.join(' ')} .gem/credentials; grep -R quin[c]e .`)).not.toContain(
      'quince',
    );
    expect(await shell('cat ~/notes')).toMatch(/No such file[^]*The home folder looks empty/);
    expect(await shell('touch ~/new || touch ~/data/new || touch ~/.cargo/new')).toMatch(/^Exit code 1/);
  });

  test("shows a worktree's repository, and none that a .git file merely points to", async () => {
    const main = workspace({}, true, own);
    main.git('init');
    main.git('-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '--allow-empty', '-m', 'quince');
    const [tree, other] = [workspace({}, true, own), workspace({}, true, own)];
    main.git('worktree', 'add', tree.root);
    put(other.root, { '.git': tree.content('.git') });
    expect(await tree.shell('git log --format=%s')).toBe('Exit code 0.\nquince\n');
    expect(await other.shell('git log --format=%s')).toMatch(/not a git repository/);
  });
});

test.each([true, undefined])('with sandbox: %s the file tools follow no link to or from a secret', async (sandbox) => {
  const { root } = workspace({
    'prod.env': 'quince',
    'config/live': 'quince',
    'vault/key': 'quince',
    jam: 'quince jam',
  });
  const links = { 'config/.env': 'live', 'keys.env': 'vault', notes: 'prod.env', alias: 'config/live' };
  for (const [link, target] of Object.entries(links)) fs.symlinkSync(target, join(root, link));
  const tools = workspaceTools({ root, sandbox });
  const call = (name, args) => tools.find((tool) => tool.name === name).definition.run(args, new AbortController());
  expect(await call('search_files', { pattern: 'quince' })).toBe('jam:1:quince jam');
  expect(await call('list_files', {})).toBe('jam');
  for (const tool of ['read_file', 'search_files', 'write_file'])
    for (const path of ['prod.env', 'config/live', 'vault/key', 'notes', 'alias'])
      await expect(call(tool, { path, pattern: 'q', content: '' })).rejects.toMatchObject({
        kind: 'permission_denied',
      });
});

describe('which calls are sandboxed', () => {
  const approving = (by) => ({ decisions: [1, 2].map(() => ({ type: 'approve', by })) });
  const saysNo = (tool) => defineTool({ ...tool.definition, needsApproval: () => false });

  test.each([
    ['needsApproval: false', true, { needsApproval: false }, {}],
    ['autoApprove', true, {}, { autoApprove: true }],
    ['a predicate that says no', true, {}, {}, saysNo],
    ["a flag's approval", true, {}, approving(unreadBy('ops'))],
    ["a person's approval", false, {}, approving('ops')],
    ['an approval with no name', false, {}, approving()],
    ["a person's approval and sandbox: true", true, { sandbox: true }, approving('ops')],
    ['sandbox: false', false, { sandbox: false, needsApproval: false }, {}],
  ])('with %s: %s', async (_, isSandboxed, options, run, change = (tool) => tool) => {
    const { root, content } = workspace();
    const tools = workspaceTools({ root, ...options });
    opened.push(...tools);
    const shell = { tool: 'run_shell', args: { command: 'echo x > ../outside; echo x > inside' } };
    const write = { tool: 'write_file', args: { path: 'agents.ts', content: 'x\n' } };
    await play({ tools: tools.map(change) }, [shell, write, 'done'], run);
    const beyond = isSandboxed ? undefined : 'x\n';
    expect(['inside', '../outside', 'agents.ts'].map(content)).toEqual(['x\n', beyond, beyond]);
  });
});

test("a user's executor gets the rules, and its program runs in the command's place", async () => {
  const executor = jest.fn(({ argv, env }) => ({ argv, env: { ...env, WRAPPED: 'yes' } }));
  const { root, shell } = workspace({ '.env': '', 'agents.ts': '' }, { executor });
  expect(await shell('echo $WRAPPED')).toBe('Exit code 0.\nyes\n');
  expect(executor.mock.lastCall[1]).toMatchObject({
    root,
    network: false,
    writable: [root],
    readOnly: [join(root, 'agents.ts')],
    hidden: expect.arrayContaining([join(root, '.env')]),
  });
});
