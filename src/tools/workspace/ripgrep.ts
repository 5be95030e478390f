import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ToolError } from '../../agent/errors';
import { DENIED_GLOBS } from './paths';

export const SKIPPED = 'Links and files that .gitignore names are left out.';

const FLAGS = [
  '--no-config',
  '--no-messages',
  '--hidden',
  '--path-separator=/',
  ...[...DENIED_GLOBS, '.git'].map((glob) => `--iglob=!${glob}`),
];

const inRepository = (folder: string): boolean =>
  existsSync(join(folder, '.git')) || (dirname(folder) !== folder && inRepository(dirname(folder)));

type Exit = Error & { code?: string | number | null };

interface Search {
  cwd: string;
  /** Relative to `cwd`. */
  path: string;
  flags: string[];
  /** ripgrep is stopped when it has printed this much. */
  maxBytes: number;
  signal: AbortSignal;
}

/** The whole lines that ripgrep prints, each of which starts with a path relative to `cwd`. */
export async function ripgrep({ cwd, path, flags, maxBytes, signal }: Search): Promise<string[]> {
  if (flags.some((flag) => flag.includes('\0')))
    throw new ToolError('invalid_arguments', 'A pattern cannot hold a NUL character.');
  const { rgPath } = await import('@vscode/ripgrep');
  // Inside a repository this flag would also apply a .gitignore from above it, such as one in the home folder.
  const git = inRepository(cwd) ? [] : ['--no-require-git'];
  const args = [...FLAGS, ...git, ...flags, path === '.' ? path : `./${path}`];
  const output = await new Promise<string>((resolve, reject) => {
    execFile(rgPath, args, { cwd, signal, maxBuffer: maxBytes }, (error: Exit | null, stdout, stderr) => {
      // Exit code 1 is no match. 2 without a message is a file that could not be read.
      if (error?.code === 2 && stderr) reject(new ToolError('invalid_arguments', stderr.replace(/^rg: /, '').trim()));
      else if (!error || [1, 2, 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER'].includes(error.code ?? '')) resolve(stdout);
      else reject(error);
    });
  });
  return output
    .split(/\r?\n/)
    .slice(0, -1)
    .map((line) => line.replace(/^\.\//, ''));
}
