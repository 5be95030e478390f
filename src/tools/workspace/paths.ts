import type { Stats } from 'node:fs';
import { lstat, realpath, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { z } from 'zod';
import { ToolError } from '../../agent/errors';

/** Denied at any depth, and in any case of letters since some file systems ignore it. The two must agree. */
export const DENIED_GLOBS = ['.env*', '*.env', '.holdfast'];
export const DENIED_NAME = /^\.env|\.env$|^\.holdfast$/i;

export const pathInput = z.string().describe('Relative to the workspace.');

export interface Place {
  /** With every link followed, as are `root` and `name`. */
  file: string;
  root: string;
  /** Relative to the root. */
  name: string;
  /** Absent when nothing is there. */
  stats?: Stats;
}

export function ifMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT' && error.code !== 'ENOTDIR') throw error;
}

/** Checked at each call and not at start, because with a `taskQueue` only some workers have the folder. */
export async function realRoot(root: string): Promise<string> {
  if ((await stat(root).catch(ifMissing))?.isDirectory()) return realpath(root);
  throw new ToolError('failed', `The workspace ${root} is not a folder on this worker.`, { hint: 'Tell the user.' });
}

/** `realpath` for a path whose end may not exist yet. Undefined when it leads through a link to nothing. */
export async function follow(path: string): Promise<string | undefined> {
  const real = await realpath(path).catch(ifMissing);
  if (real || (await lstat(path).catch(ifMissing))) return real;
  const parent = await follow(dirname(path));
  return parent && join(parent, basename(path));
}

export function isInside(folder: string, path: string): boolean {
  const name = relative(folder, path);
  return name.split(sep)[0] !== '..' && !isAbsolute(name);
}

export const foldersAbove = (path: string): string[] =>
  dirname(path) === path ? [] : [dirname(path), ...foldersAbove(dirname(path))];

/** `path` from `root`, with `~` for the home folder. */
export const resolveFrom = (root: string, path: string): string =>
  resolve(
    root,
    path.replace(/^~(?=\/|$)/, () => homedir()),
  );

export function deny(path: string, why: string): never {
  throw new ToolError('permission_denied', `"${path}" ${why}.`, {
    hint: 'Do not try to reach it another way. Go on without it, or ask the user.',
  });
}

/** Where `path` really leads. It is inside the root, is not denied, and is a regular file, a folder or nothing. */
export async function locate(workspaceRoot: string, path: string): Promise<Place> {
  if (path.includes('\0')) throw new ToolError('invalid_arguments', 'A path cannot hold a NUL character.');
  const root = await realRoot(workspaceRoot);
  const asked = resolveFrom(root, path);
  const file = await follow(asked);
  if (!file) throw new ToolError('not_found', `"${path}" leads through a link whose target does not exist.`);

  const name = relative(root, file);
  if (!isInside(root, file)) deny(path, 'leads outside the workspace, to which paths are relative');
  if ([name, relative(root, asked)].some((each) => each.split(sep).some((part) => DENIED_NAME.test(part))))
    deny(path, `is denied: ${DENIED_GLOBS.join(', ')} may hold secrets`);

  const stats = await stat(file).catch(ifMissing);
  // Opening a named pipe would block a thread for good.
  if (stats && !stats.isFile() && !stats.isDirectory())
    throw new ToolError('invalid_arguments', `"${path}" is a pipe, socket or device, not a regular file.`);
  return { file, root, name: name || '.', stats };
}

export async function locateFile(root: string, path: string): Promise<Place> {
  const place = await locate(root, path);
  if (place.stats?.isDirectory() || path.endsWith('/'))
    throw new ToolError('invalid_arguments', `"${path}" names a folder, not a file.`, {
      hint: 'Give the path of a file. list_files shows what a folder holds.',
    });
  return place;
}

export function existing({ stats, ...place }: Place): Required<Place> {
  if (stats) return { ...place, stats };
  throw new ToolError('not_found', `"${place.name}" was not found.`, {
    hint: `Find it with list_files (pattern "${basename(place.name)}") or search_files.`,
  });
}
