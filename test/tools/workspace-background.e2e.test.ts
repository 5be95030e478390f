import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { workspaceTools } from '../../src/tools/workspace';
import { backgroundCommands, watchCommands } from '../../src/tools/workspace/running';

const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'holdfast-background-')));
afterAll(() => fs.rmSync(root, { recursive: true }));

async function until(condition) {
  while (!condition()) await sleep(20);
}

/** Its length is its name, since a process in a sandbox does not know the id that it has outside. */
const nap = `sleep 600.${process.pid}`;
const naps = () =>
  fs.readdirSync('/proc').filter((pid) => {
    try {
      return fs.readFileSync(`/proc/${pid}/cmdline`, 'utf8') === `${nap.replace(' ', '\0')}\0`;
    } catch {
      return false;
    }
  }).length;
const FOUR_KINDS = `${nap} & ${nap} >/dev/null 2>&1 & nohup ${nap} &>/dev/null & timeout 700 ${nap} &>/dev/null &`;

describe.each([false, true])('with sandbox: %s', (sandbox) => {
  const tool = workspaceTools({ root, sandbox }).find(({ name }) => name === 'run_shell');
  const shell = (command) => tool.definition.run({ command }, { runId: 'r', signal: new AbortController().signal });
  afterEach(() => tool.close());

  test('a watcher sees output as it comes, and kills the command with its children', async () => {
    let command;
    let seen = '';
    const stop = watchCommands((started) => (command = started).onOutput((text) => (seen += text)));
    const result = shell(`${FOUR_KINDS} echo so far; wait`);
    await until(() => seen === 'so far\n' && naps() === 4);
    stop();
    command.kill();
    await command.ended;
    expect(command.runId).toBe('r');
    expect(await result).toBe('Killed by the user. It may have done part of its work.\nso far\n');
    await until(() => naps() === 0);
  });

  test('children of every kind outlive their call, and end when the worker stops', async () => {
    expect(await shell(FOUR_KINDS)).toContain('in the background still runs');
    await until(() => naps() === 4);
    expect(backgroundCommands()).toMatchObject([{ script: FOUR_KINDS }]);
    await tool.close();
    expect(backgroundCommands()).toEqual([]);
    await until(() => naps() === 0);
  });

  test('a child that ends by itself is no longer tracked', async () => {
    await shell(`(until [ -e go-${sandbox} ]; do sleep 0.05; done) &>/dev/null &`);
    expect(backgroundCommands()).toHaveLength(1);
    fs.writeFileSync(join(root, `go-${sandbox}`), '');
    await until(() => backgroundCommands().length === 0);
  });

  test('children of every kind end with a worker that is killed', async () => {
    const script = `
      const [, source, options, command] = process.argv;
      const shell = require(source).workspaceTools(JSON.parse(options)).find(({ name }) => name === 'run_shell');
      shell.definition.run({ command }, new AbortController()).then(console.log);
      process.stdin.resume();`;
    const args = [join(__dirname, '../../dist/tools/workspace.js'), JSON.stringify({ root, sandbox }), FOUR_KINDS];
    const worker = spawn(process.execPath, ['-e', script, ...args], { env: { ...process.env, TMPDIR: root } });
    await until(() => worker.stdout.read());
    await until(() => naps() === 4);
    worker.kill('SIGKILL');
    await until(() => naps() === 0);
  });
});
