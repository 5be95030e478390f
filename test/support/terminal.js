// Runs the built CLI in a pseudo-terminal, and reads what a terminal would show of it.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { Terminal } = require('@xterm/headless');

const BIN = path.join(__dirname, '../../dist/cli/main.js');
const IN_A_TERMINAL = 'import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))';

function useTerminal() {
  const running = new Set();
  // The command gets a hang-up, as when a window is closed.
  afterEach(() => Promise.all([...running].map((child) => (child.kill('SIGKILL'), once(child, 'exit')))));

  /** `line` is shell code, in which `holdfast` is the CLI. */
  return function open(cwd, line, { env = {}, cols = 100, rows = 30 } = {}) {
    const screen = new Terminal({ cols, rows, scrollback: 5_000, allowProposedApi: true });
    const script = `stty cols ${cols} rows ${rows}; holdfast() { exec "$0" "${BIN}" "$@"; }; ${line}`;
    const child = spawn('python3', ['-c', IN_A_TERMINAL, 'sh', '-c', script, process.execPath], {
      cwd,
      env: { ...process.env, TERM: 'xterm', FORCE_COLOR: undefined, VISUAL: undefined, ...env },
    });
    running.add(child.once('exit', () => running.delete(child)));
    child.stdout.on('data', (data) => screen.write(data));

    /** All that can be scrolled to, with wrapped rows joined. */
    async function text() {
      await new Promise((resolve) => screen.write('', resolve));
      const { active } = screen.buffer;
      const all = Array.from({ length: active.length }, (_, index) => active.getLine(index));
      const joined = all.map((row) => (row.isWrapped ? '' : '\n') + row.translateToString(true)).join('');
      return joined.replace(/ +$/gm, '').trim();
    }

    const type = (keys) => void child.stdin.write(keys);
    return {
      text,
      type,
      enter: (words) => type(`${words}\r`),
      paste: (words) => type(`\x1b[200~${words}\x1b[201~`),
      marksPastes: () => screen.modes.bracketedPasteMode,
      ended: once(child, 'close').then(async ([code]) => ({ code, text: await text() })),
      async shows(pattern) {
        for (const deadline = Date.now() + 60_000; ; await sleep(25)) {
          const match = (await text()).match(pattern);
          if (match) return match;
          if (Date.now() > deadline) throw new Error(`No ${pattern} in:\n${await text()}`);
        }
      },
    };
  };
}

module.exports = { useTerminal };
