import { statSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { isInside } from '../paths';
import { isSecretName } from './guarded';
import type { Executor } from './options';

export const HOW_TO_INSTALL =
  'It needs bubblewrap, on Linux or WSL 2: `sudo apt install bubblewrap`, `sudo dnf install bubblewrap` or ' +
  '`sudo pacman -S bubblewrap`. If that is installed, the system or the container has to allow user namespaces.';

/** Programs and name servers that some systems keep under /run, whose sockets stay out of reach. */
const fromRun = async (network: boolean): Promise<string[]> => [
  '/run/current-system',
  ...(network ? [await realpath('/etc/resolv.conf').catch(() => '/etc/resolv.conf')] : []),
];

/** The folders on the way to a guarded path. As mount points they cannot be renamed to take it out from under its rule. */
function foldersAbove(path: string, writable: string[]): string[] {
  const parent = dirname(path);
  const canBeRenamed = writable.some((folder) => folder !== parent && isInside(folder, parent));
  return canBeRenamed ? [...foldersAbove(parent, writable), parent] : [];
}

/** Reading has to fail, since an empty file or folder would mislead. A device cannot be opened on such a mount. */
function cover(path: string): string[] {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return ['--ro-bind', '/dev/null', path];
  // Git would warn of this one at every command.
  const mode = basename(path) === '.holdfast' ? '0555' : '0';
  return ['--perms', mode, '--tmpfs', path, '--remount-ro', path];
}

/** The default executor. Later mounts cover earlier ones. */
export const bubblewrap: Executor = async ({ argv, env }, { root, temp, network, writable, readOnly, hidden }) => {
  const bind = (flag: string) => (path: string) => [flag, path, path];
  const isVisible = (path: string) => !isInside('/tmp', path) || writable.some((folder) => isInside(folder, path));
  // The way to a workspace under /tmp is made anew each time, where no command can have planted a link.
  const underTmp = new Set(writable.flatMap((path) => /^\/tmp\/[^/]+(?=\/)/.exec(path)?.[0] ?? []));
  const frames = [...underTmp].filter((folder) => !writable.includes(folder));
  // What is hidden for its name is found again wherever it is moved.
  const hiddenByPath = hidden.filter((path) => !(isInside(root, path) && isSecretName(basename(path))));
  const pinned = new Set([...readOnly, ...hiddenByPath].flatMap((path) => foldersAbove(path, writable)));
  const flags = [
    ['--unshare-all', ...(network ? ['--share-net'] : []), '--cap-drop', 'ALL'],
    ['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc', '--tmpfs', '/run', '--bind', temp, '/tmp'],
    ...(await fromRun(network)).map(bind('--ro-bind-try')),
    ...frames.map((folder) => ['--tmpfs', folder]),
    ...[...writable, ...pinned].sort().map(bind('--bind')),
    ...readOnly.filter(isVisible).map(bind('--ro-bind')),
    ...hidden.filter(isVisible).map(cover),
    ...[...frames, '/run'].map((folder) => ['--remount-ro', folder]),
    ['--chdir', root, '--setenv', 'TMPDIR', '/tmp'],
  ];
  return { argv: ['bwrap', ...flags.flat(), '--', ...argv], env };
};
