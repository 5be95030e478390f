/** Runs a program so that it and its children can be ended together, and do not outlive this process. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { ToolError } from '../../agent/errors';
import type { Program } from './sandbox/options';

/**
 * Descriptor 3 is a socket to this process. When it closes, a guard kills the whole session, which also holds children
 * that made a process group of their own, as `timeout` does. The exit code is reported on it at once, and the
 * supervisor then stays for as long as any child does.
 * `cat` gives the command a real pipe: Node's are sockets, and on those `> /dev/stderr` fails.
 */
const SUPERVISOR = `unset _S
find_children() {
  _children=()
  for _stat in /proc/[0-9]*/stat; do
    read -r _line <"$_stat" || continue
    set -- "\${_line%% *}" \${_line##*) }
    [[ $5 == $$ && $2 != Z && $1 != $$ && $1 != "$_guard" ]] && _children+=("$1")
  done
  (( \${#_children[@]} ))
}
{ read -r <&3; _guard=$BASHPID; while find_children && (( _n++ < 5 )); do kill -KILL "\${_children[@]}"; done; kill -KILL 0; } >/dev/null &
_guard=$!
{ "$@" 3>&-; echo $? >&3; } 2>&1 | cat
while find_children; do (( _n++ < 8 )) && sleep 0.05 || sleep 1; done
kill $_guard; wait`;

/** How long the guard has before the process group is killed without it, as when a command has stopped it. */
const GUARD_MS = 1_000;

export interface Supervised {
  output: Socket;
  /** Undefined if the program was killed. */
  exitCode: Promise<string | undefined>;
  /** Resolves when the children have ended too, and the output is read. */
  gone: Promise<void>;
  kill(): void;
  /** Lets this process exit although children run. */
  unref(): void;
}

async function start({ argv, env }: Program, cwd: string) {
  try {
    const child = spawn('bash', ['-c', 'eval "$_S"', 'bash', ...argv], {
      cwd,
      env: { ...env, _S: SUPERVISOR },
      detached: true,
      stdio: ['ignore', 'pipe', 'ignore', 'pipe'],
    });
    await once(child, 'spawn');
    return child;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code !== 'E2BIG') throw new ToolError('failed', `Commands need bash, which did not start: ${message}.`);
    throw new ToolError('invalid_arguments', 'This is too long for the system to run.', {
      hint: 'Save it with write_file and run that file.',
    });
  }
}

export async function supervise(program: Program, cwd: string): Promise<Supervised> {
  const child = await start(program, cwd);
  const [output, control] = [child.stdout as Socket, child.stdio[3] as Socket];
  let timer: NodeJS.Timeout | undefined;
  let hasExited = false;
  const killGroup = () => {
    try {
      process.kill(-child.pid!, 'SIGKILL');
    } catch {
      // Nothing is left of it.
    }
  };
  child.once('exit', () => {
    hasExited = true;
    clearTimeout(timer);
    // A command can kill its supervisor and live on.
    killGroup();
  });
  control.on('error', () => {});

  return {
    output,
    exitCode: new Promise((resolve) => {
      control.once('data', (code: Buffer) => resolve(code.toString().trim()));
      control.once('close', () => resolve(undefined));
    }),
    gone: new Promise((resolve) => child.once('close', () => resolve())),
    kill() {
      // A child that has left the session may hold the output for good.
      setTimeout(() => output.destroy(), 2 * GUARD_MS).unref();
      for (const handle of [child, output, control]) handle.ref();
      if (hasExited) return;
      control.end();
      timer ??= setTimeout(killGroup, GUARD_MS);
    },
    unref() {
      for (const handle of [child, output, control]) handle.unref();
    },
  };
}
