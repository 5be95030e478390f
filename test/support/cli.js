// Runs the built CLI as a user would: a process group of its own, in a folder with no node_modules.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');

const BIN = path.join(__dirname, '../../dist/cli/main.js');
const IN_A_TERMINAL = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';

function useCli() {
  const root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-cli-')));
  const running = new Set();
  afterAll(() => {
    for (const child of running) process.kill(-child.pid, 'SIGKILL');
    fs.rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  });

  function launch(command, args, options) {
    const child = spawn(command, args, { ...options, detached: true });
    running.add(child.once('exit', () => running.delete(child)));
    const seen = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (seen[name] += text));
    const ended = once(child, 'close').then(([code]) => ({ code, ...seen }));
    let over = false;
    ended.then(() => (over = true));
    return {
      ended,
      type: (text) => child.stdin.write(text),
      /** As a terminal does, this signals the whole group. */
      kill: (signal) => (running.has(child) && process.kill(-child.pid, signal), ended),
      async shows(pattern) {
        for (const deadline = Date.now() + 60_000; ; await sleep(25)) {
          const match = (seen.stderr + seen.stdout).match(pattern);
          if (match) return match;
          if (over || Date.now() > deadline) throw new Error(`No ${pattern} in:\n${seen.stderr}${seen.stdout}`);
        }
      },
    };
  }

  return function folder(files = {}, env = {}) {
    const dir = fs.mkdtempSync(path.join(root, 'a folder-'));
    for (const [name, content] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(path.join(dir, name)), { recursive: true });
      fs.writeFileSync(path.join(dir, name), content);
    }
    const options = {
      cwd: dir,
      env: { ...process.env, FORCE_COLOR: undefined, NO_COLOR: '1', EDITOR: undefined, VISUAL: undefined, ...env },
    };
    const start = (...args) => launch(process.execPath, [BIN, ...args], options);
    return {
      dir,
      start,
      /** Starts the CLI of another build. */
      startWith: (bin, ...args) => launch(process.execPath, [bin, ...args], options),
      run: (...args) => start(...args).ended,
      async json(...args) {
        const { stdout, stderr } = await start(...args, '--json').ended;
        if (!stdout) throw new Error(stderr);
        return JSON.parse(stdout);
      },
      terminal: (...args) => launch('python3', ['-c', IN_A_TERMINAL, process.execPath, BIN, ...args], options),
      shell: (line) =>
        launch('sh', ['-c', `holdfast() { "$0" "${BIN}" "$@"; }; ${line}`, process.execPath], options).ended,
      has: (name) => fs.existsSync(path.join(dir, name)),
      read: (name) => fs.readFileSync(path.join(dir, name), 'utf8'),
    };
  };
}

module.exports = { useCli };
