import { spawn, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { jsonBytes } from '../../src/text';
import { MAX_BYTES } from '../../src/protocol';
import { workspaceTools } from '../../src/tools/workspace';

const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'holdfast-commands-')));
afterAll(() => fs.rmSync(root, { recursive: true }));
afterEach(() => jest.restoreAllMocks());

const tool = (name, options) => workspaceTools({ root, sandbox: false, ...options }).find((each) => each.name === name);
const run = (name, args, { signal = new AbortController().signal, ...options } = {}) =>
  tool(name, options).definition.run(args, { signal });
const shell = (command, options) => run('run_shell', { command }, options);
const python = (code, options) => run('run_python', { code }, options);

const alive = (pid) => /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).stdout);
async function until(condition) {
  while (!condition()) await sleep(20);
}
async function written(name) {
  await until(() => fs.statSync(join(root, name), { throwIfNoEntry: false })?.size);
  return fs.readFileSync(join(root, name), 'utf8').trim();
}

test('a failing command is a result, with its output in order', async () => {
  expect(await shell('pwd; echo two >&2; echo three; echo four > /dev/stderr; exit 7')).toBe(
    `Exit code 7.\n${root}\ntwo\nthree\nfour\n`,
  );
});

test('a command gets no input', async () => {
  expect(await shell('cat')).toBe('Exit code 0.\n[No output.]');
});

test('a command that dies of a signal is a result', async () => {
  expect(await shell('kill -KILL $$')).toMatch(/^Exit code 137\./);
  expect(await shell('kill 0')).toMatch(/^Killed by a signal\./);
});

test('Python imports from the workspace and shows its traceback', async () => {
  fs.writeFileSync(join(root, 'names.py'), 'name = "名前"\n');
  expect(await python('import names\nprint(names.name)\n1 / 0')).toMatch(
    /^Exit code 1\.\n名前\nTraceback[^]*line 3[^]*ZeroDivisionError/,
  );
});

test('a program too long to start is a failed action', async () => {
  await expect(python('#'.repeat(3_000_000))).rejects.toMatchObject({ kind: 'invalid_arguments' });
});

test('secret-looking variables are withheld and others are passed', async () => {
  const names = `OPENAI_API_KEY GITHUB_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD DB_PASS npm_config__authToken
    SENTRY_DSN HOLDFAST_ANYTHING TEMPORAL_TLS_CLIENT_CERT_DATA TEMPORAL_GRPC_META_X GIT_CONFIG_COUNT`.split(/\s+/);
  const secret = {
    ...Object.fromEntries(names.map((name) => [name, 'hunter2'])),
    DATABASE_URL: 'postgres://app:hunter2@db/app',
    CACHE: 'redis://:hunter2@cache',
    ODBC: 'Server=db;Password=hunter2',
  };
  const plain = {
    GIT_AUTHOR_NAME: 'Ada',
    TOKENIZERS_PARALLELISM: '1',
    KEYBOARD: 'us',
    API_URL: 'http://localhost:80/a',
  };
  jest.replaceProperty(process, 'env', { PATH: process.env.PATH, ...secret, ...plain });
  const output = await shell('env');
  expect(output).not.toContain('hunter2');
  expect(output.split('\n')).toEqual(expect.arrayContaining(Object.entries(plain).map((pair) => pair.join('='))));
});

test.each([
  ['text', 'yes 😀 | head -n 2000000', 6_000_000],
  ['control characters', 'head -c 20000 /dev/zero', 20_000],
])('huge output of %s keeps its head and tail', async (_, command, length) => {
  const result = await shell(`echo first; ${command}; echo last`);
  const [, head, missing, tail] = /^Exit code 0\.\n(first[^]*)\n\[(\d+) characters left out.*\]\n([^]*last\n)$/.exec(
    result,
  );
  expect(head.length + Number(missing) + tail.length).toBe(length + 'first\nlast\n'.length);
  expect([result.isWellFormed(), jsonBytes(result) < MAX_BYTES.result]).toEqual([true, true]);
});

test('a command returns when it exits, and a child that it left goes on', async () => {
  const child = 'until [ -e go ]; do sleep 0.05; done; echo log && echo done > finished';
  expect(await shell(`(${child}) & echo started`)).toMatch(/^Exit code 0\.\nstarted\n.*\n.*still runs/);
  fs.writeFileSync(join(root, 'go'), '');
  expect(await written('finished')).toBe('done');
});

test('the time limit kills the process group and gives a result before the tool times out', async () => {
  const result = await shell('trap "" TERM; sleep 60 & echo $!; wait', { commandTimeout: '1s' });
  const [, pid] = /^Killed at the time limit of 1 second\..*\n(\d+)\n$/.exec(result);
  await until(() => !alive(pid));
  expect(tool('run_shell', { commandTimeout: '1s' }).policy.timeoutMs).toBe(31_000);
});

test('an interrupt kills the process group and gives a result', async () => {
  const cancel = new AbortController();
  const result = shell('sleep 60 & echo $! > interrupted; wait', { signal: cancel.signal });
  const pid = await written('interrupted');
  cancel.abort();
  expect(await result).toMatch(/^Killed because the call was interrupted/);
  await until(() => !alive(pid));
  await expect(shell('touch late', { signal: cancel.signal })).rejects.toThrow(/before it started/);
  expect(fs.existsSync(join(root, 'late'))).toBe(false);
});

test('a command does not outlive a worker that is killed', async () => {
  const script = `
    const { workspaceTools } = require('jiti').createJiti(process.cwd())(process.argv[1]);
    const shell = workspaceTools({ root: process.argv[2], sandbox: false }).find(({ name }) => name === 'run_shell');
    shell.definition.run({ command: 'sleep 600 & echo $! > orphan; wait' }, new AbortController());`;
  const source = require.resolve('../../src/tools/workspace');
  const worker = spawn(process.execPath, ['-e', script, source, root], { stdio: 'inherit' });
  const pid = await written('orphan');
  expect(alive(pid)).toBe(true);
  worker.kill('SIGKILL');
  await until(() => !alive(pid));
});

test('a command finds its own text neither among the processes nor in its variables', async () => {
  const marker = `marker-${process.pid}`;
  expect(await shell(`pgrep -f ${marker} || env | grep ${marker}`)).toBe('Exit code 1.\n[No output.]');
  const code = `import os, subprocess as s\nprint(s.call(['pgrep', '-f', '${marker}']), '${marker}' in str(os.environ))`;
  expect(await python(code)).toBe('Exit code 0.\n1 False\n');
});
