import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import ms from 'ms';
import type { Preview } from '../../agent/basis';
import { ToolError } from '../../agent/errors';
import type { ToolContext } from '../../agent/tool';
import { withoutSecrets } from './environment';
import { Output } from './output';
import { realRoot } from './paths';
import { announce, type RunningCommand, trackBackground } from './running';
import { sandboxFor, type Workspace } from './settings';
import { supervise } from './supervisor';
import { failAs } from './unchanged';

/**
 * A script travels in this variable, which is removed once read. As an argument it would show in the list of
 * processes, where `pgrep -f` would find, and `pkill -f` would kill, the command that asks.
 */
export const SCRIPT = '_C';

/** How long to wait for the last output when a child is left behind. */
const LINGER_MS = 500;
const LEFT_RUNNING = 'What it started in the background still runs. Its further output is dropped.';

function checkScript(script: string): void {
  if (script.includes('\0')) throw new ToolError('invalid_arguments', 'A command cannot hold a NUL character.');
}

/** A command has no preview but its text. This only finds out whether it cannot start. */
export async function previewCommand(workspace: Workspace, script: string): Promise<Preview> {
  try {
    checkScript(script);
    await sandboxFor(workspace)?.check(await realRoot(workspace.root));
    return {};
  } catch (error) {
    return error instanceof ToolError ? { failure: error } : {};
  }
}

async function start(workspace: Workspace, argv: string[], script: string, call: ToolContext) {
  checkScript(script);
  const root = await realRoot(workspace.root);
  const program = { argv, env: { ...withoutSecrets(process.env), [SCRIPT]: script } };
  const sandbox = sandboxFor(workspace, call);
  const confined = await sandbox?.confine(program, root);
  if (call.signal.aborted) throw new ToolError('failed', 'The command was cancelled before it started.');
  return { root, sandbox, confined, child: await supervise(confined?.program ?? program, root) };
}

/** Runs a program with `script` in the variable `SCRIPT`. However it ends, that is a result. */
export async function runCommand(
  workspace: Workspace,
  argv: string[],
  script: string,
  call: ToolContext,
): Promise<string> {
  const { commandTimeoutMs } = workspace;
  const { runId, signal } = call;
  const { root, sandbox, confined, child } = await start(workspace, argv, script, call).catch(
    failAs('The command did not start'),
  );

  const output = new Output();
  let listeners = [(text: string) => output.add(text)];
  // The output is drained to its end, or a server that was left running would die of its next log line.
  child.output.setEncoding('utf8').on('data', (text: string) => listeners.forEach((listener) => listener(text)));

  let killed: string | undefined;
  const kill = (why: string) => {
    killed ??= `Killed ${why}. It may have done part of its work.`;
    child.kill();
  };
  const interrupt = () => kill('because the call was interrupted');
  const timer = setTimeout(kill, commandTimeoutMs, `at the time limit of ${ms(commandTimeoutMs, { long: true })}`);
  signal.addEventListener('abort', interrupt);
  if (signal.aborted) interrupt();

  async function finish(): Promise<string> {
    const code = await child.exitCode;
    clearTimeout(timer);
    signal.removeEventListener('abort', interrupt);
    const ending = killed ?? (code === undefined ? 'Killed by a signal.' : `Exit code ${code}.`);

    // After a stall of the event loop the timer fires before waiting output is read; the immediate comes after it.
    const lingered = sleep(LINGER_MS, undefined, { ref: false }).then(() => setImmediate(true));
    const isLeftRunning = (await Promise.race([child.gone, lingered])) && !killed;
    listeners = [];
    child.unref();
    const text = output.toString();
    const notices = [sandbox?.explain(text, root), await confined?.setAside(), isLeftRunning && LEFT_RUNNING];
    if (isLeftRunning) trackBackground(running, workspace, child.gone.then(confined?.setAside));
    return [ending, text || '[No output.]', ...notices.flatMap((notice) => (notice ? `[${notice}]` : []))].join('\n');
  }

  const result = finish();
  const running: RunningCommand = {
    runId,
    script,
    onOutput: (listener) => void listeners.push(listener),
    kill: () => kill('by the user'),
    ended: Promise.allSettled([result]).then(() => {}),
  };
  announce(running);
  return result;
}

export const commandRules = ({ commandTimeoutMs, sandbox, approvalLiftsSandbox }: Workspace): string =>
  [
    'Each call starts afresh in the workspace folder, has no input, and returns the exit code and the output.',
    `It is killed after ${ms(commandTimeoutMs, { long: true })}.`,
    ...(approvalLiftsSandbox ? ['The following holds only for a call that no person approves.'] : []),
    ...(sandbox ? [sandbox.description] : []),
  ].join(' ');
