import { resolve } from 'node:path';
import { z } from 'zod';
import { check, options, timeout } from '../agent/definition';
import type { Tool } from '../agent/tool';
import type { Duration } from '../protocol';
import { editFile } from './workspace/edit-file';
import { listFiles } from './workspace/list-files';
import { readFile } from './workspace/read-file';
import { runPython } from './workspace/run-python';
import { runShell } from './workspace/run-shell';
import { endBackground } from './workspace/running';
import { type SandboxOptions, sandboxOptions } from './workspace/sandbox/options';
import { Sandbox } from './workspace/sandbox/sandbox';
import { searchFiles } from './workspace/search-files';
import type { Workspace } from './workspace/settings';
import { writeFile } from './workspace/write-file';

export interface WorkspaceOptions {
  /** The folder that the file tools stay in. Commands start there. */
  root: string;
  /**
   * Confines commands: they write only in the root and a temporary folder, and have no network. By default it confines
   * each call that no person has approved. `true` or options confine every call, and `false` none.
   */
  sandbox?: boolean | SandboxOptions;
  /** For commands and file changes. Default true. */
  needsApproval?: boolean;
  /** Runs the tools on the workers of this task queue, such as the one machine that has the folder. */
  taskQueue?: string;
  /** A command that runs longer is killed. Default 10 minutes. */
  commandTimeout?: Duration;
}

const workspaceOptions = options({
  root: z.string().min(1),
  sandbox: sandboxOptions,
  needsApproval: z.boolean().default(true),
  taskQueue: z.string().min(1).optional(),
  commandTimeout: timeout.prefault('10m'),
});

/** Tools to read, list, search, write and edit the files of a folder, and to run shell commands and Python in it. */
export function workspaceTools(given: WorkspaceOptions): Tool[] {
  const { root, sandbox, needsApproval, taskQueue, commandTimeout } = check('workspaceTools', workspaceOptions, given);
  const change = { effect: 'write', needsApproval, taskQueue } as const;
  const workspace: Workspace = {
    root: resolve(root),
    commandTimeoutMs: commandTimeout,
    sandbox: given.sandbox === false ? undefined : new Sandbox(sandbox ?? {}),
    approvalLiftsSandbox: given.sandbox === undefined && needsApproval,
    read: { effect: 'read', local: !taskQueue, taskQueue },
    change,
    // The command's own limit comes first and gives a result. The tool's timeout would leave the outcome unknown.
    command: { ...change, interruptible: true, timeout: commandTimeout + 30_000 },
  };
  const close = async () => {
    await endBackground(workspace);
    await workspace.sandbox?.close();
  };
  return [
    ...[readFile, writeFile, editFile, listFiles, searchFiles].map((tool) => tool(workspace)),
    ...[runPython, runShell].map((tool) => ({ ...tool(workspace), close })),
  ];
}
