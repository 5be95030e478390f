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
import { searchFiles } from './workspace/search-files';
import type { Workspace } from './workspace/settings';
import { writeFile } from './workspace/write-file';

export interface WorkspaceOptions {
  /** The folder that the file tools stay in. Commands start there, and are not sandboxed. */
  root: string;
  /** For commands and file changes. Default true. */
  needsApproval?: boolean;
  /** Runs the tools on the workers of this task queue, such as the one machine that has the folder. */
  taskQueue?: string;
  /** A command that runs longer is killed. Default 10 minutes. */
  commandTimeout?: Duration;
}

const workspaceOptions = options({
  root: z.string().min(1),
  needsApproval: z.boolean().default(true),
  taskQueue: z.string().min(1).optional(),
  commandTimeout: timeout.prefault('10m'),
});

/** Tools to read, list, search, write and edit the files of a folder, and to run shell commands and Python in it. */
export function workspaceTools(given: WorkspaceOptions): Tool[] {
  const { root, needsApproval, taskQueue, commandTimeout } = check('workspaceTools', workspaceOptions, given);
  const change = { effect: 'write', needsApproval, taskQueue } as const;
  const workspace: Workspace = {
    root: resolve(root),
    commandTimeoutMs: commandTimeout,
    read: { effect: 'read', local: !taskQueue, taskQueue },
    change,
    // The command's own limit comes first and gives a result. The tool's timeout would leave the outcome unknown.
    command: { ...change, interruptible: true, timeout: commandTimeout + 30_000 },
  };
  return [readFile, writeFile, editFile, listFiles, searchFiles, runPython, runShell].map((tool) => tool(workspace));
}
