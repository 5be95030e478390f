/** What the workspace's file tools changed, and what it takes to change it back. */

export interface ChangedFile {
  /** Relative to the workspace. */
  path: string;
  change: 'created' | 'modified';
}

/** One call's change. What it replaced is kept in the workspace under `id`, and never enters history. */
export interface KeptFile {
  root: string;
  id: string;
  path: string;
  /** Absent if the file had that content already. */
  change?: ChangedFile['change'];
}

/** `cause` says why the file was left alone. */
export type Restored = { cause?: string };

/** Each file once, from changes in the order in which they were made. */
export function changedFilesOf(changes: KeptFile[]): ChangedFile[] {
  const files = new Map<string, ChangedFile>();
  for (const { root, path, change } of changes)
    if (change && !files.has(`${root}/${path}`)) files.set(`${root}/${path}`, { path, change });
  return [...files.values()];
}

export const isCommandTool = (tool: string): boolean => tool === 'run_shell' || tool === 'run_python';

export const COMMANDS_STAND = 'A command cannot be undone.';
