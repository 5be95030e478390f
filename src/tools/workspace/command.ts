import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import ms from 'ms';
import { ToolError } from '../../agent/errors';
import { withoutSecrets } from './environment';
import { Output } from './output';
import { realRoot } from './paths';
import type { Workspace } from './settings';

/**
 * Descriptor 3 is a socket to this process. The first line kills the group when it closes, so that a command does not
 * outlive a killed worker. The second reports the exit code on it, without waiting for children that hold the output.
 * `cat` gives the command a real pipe: Node's are sockets, and on those `> /dev/stderr` fails.
 */
const SUPERVISOR = `unset _S
{ read -r <&3; kill -KILL 0; } >/dev/null &
{ "$@" 3>&-; echo $? >&3; } 2>&1 | cat
kill $!; wait`;

/**
 * The scripts travel in variables, this one and `_S`, which are removed once read. As arguments they would show in the
 * list of processes, where `pgrep -f` would find, and `pkill -f` would kill, the command that asks.
 */
export const SCRIPT = '_C';

/** How long to wait for the last output when a child that was left behind keeps the pipe open. */
const LINGER_MS = 500;

async function start(argv: string[], script: string, cwd: string) {
  if (script.includes('\0')) throw new ToolError('invalid_arguments', 'A command cannot hold a NUL character.');
  try {
    const child = spawn('bash', ['-c', 'eval "$_S"', 'bash', ...argv], {
      cwd,
      env: { ...withoutSecrets(process.env), _S: SUPERVISOR, [SCRIPT]: script },
      detached: true,
      stdio: ['ignore', 'pipe', 'ignore', 'pipe'],
    });
    await once(child, 'spawn');
    return { child, pipe: child.stdout as Socket, control: child.stdio[3] as Socket };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code !== 'E2BIG') throw new ToolError('failed', `Commands need bash, which did not start: ${message}.`);
    throw new ToolError('invalid_arguments', 'This is too long for the system to run.', {
      hint: 'Save it with write_file and run that file.',
    });
  }
}

/** Runs a program in its own process group, with `script` in the variable `SCRIPT`. However it ends, that is a result. */
export async function runCommand(
  workspace: Workspace,
  argv: string[],
  script: string,
  signal: AbortSignal,
): Promise<string> {
  const cwd = await realRoot(workspace.root);
  if (signal.aborted) throw new ToolError('failed', 'The command was cancelled before it started.');
  const { child, pipe, control } = await start(argv, script, cwd);

  const output = new Output();
  const closed = new Promise((resolve) => child.once('close', resolve));
  pipe.setEncoding('utf8').on('data', (text: string) => output.add(text));

  let killed = 'Killed by a signal.';
  const kill = (why: string) => {
    killed = `Killed ${why}. It may have done part of its work.`;
    try {
      process.kill(-child.pid!, 'SIGKILL');
    } catch {
      // It ended just now.
    }
  };
  const interrupt = () => kill('because the call was interrupted');
  const { commandTimeoutMs } = workspace;
  const timer = setTimeout(kill, commandTimeoutMs, `at the time limit of ${ms(commandTimeoutMs, { long: true })}`);
  signal.addEventListener('abort', interrupt);
  if (signal.aborted) interrupt();

  const ending = await new Promise<string>((resolve) => {
    control.once('data', (code: Buffer) => resolve(`Exit code ${code.toString().trim()}.`));
    control.once('close', () => resolve(killed));
  });
  clearTimeout(timer);
  signal.removeEventListener('abort', interrupt);

  // After a stall of the event loop the timer fires before waiting output is read; the immediate comes after it.
  await Promise.race([closed, sleep(LINGER_MS, undefined, { ref: false }).then(() => setImmediate())]);
  // The pipe is still drained, or a server that was left running would die of its next log line.
  for (const handle of [child, pipe, control]) handle.unref();
  return `${ending}\n${output.toString() || '[No output.]'}`;
}

export const commandRules = ({ commandTimeoutMs }: Workspace): string =>
  'Each call starts afresh in the workspace folder, has no input, and returns the exit code and the output. ' +
  `It is killed after ${ms(commandTimeoutMs, { long: true })}.`;
