import { realpathSync, statSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { basename, dirname } from 'node:path';
import { isInside } from '../paths';
import { isSecretName } from './guarded';
import type { Executor } from './options';

const HOW_TO_INSTALL =
  'It needs bubblewrap, on Linux or WSL 2: `sudo apt install bubblewrap`, `sudo dnf install bubblewrap` or ' +
  '`sudo pacman -S bubblewrap`.';
const HOW_TO_ALLOW =
  'The system or the container has to allow user namespaces. On Ubuntu 24.04, load the AppArmor profile ' +
  'bwrap-userns-restrict: `sudo apt install apparmor-profiles && ' +
  'sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && ' +
  'sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`.';

/** What to do when bubblewrap has failed to start with this output. */
export const howToMend = (output: string): string =>
  /^bwrap: (?!command not found)/m.test(output) ? HOW_TO_ALLOW : HOW_TO_INSTALL;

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

/** Shows `readable` in the emptied home folder. A link stays a link, so that what is hidden behind it stays hidden. */
function showInHome(home: string, readable: string[], writable: string[]) {
  const targets = readable.map((path) => realpathSync(path)).filter((path) => isInside(home, path));
  const shown = [...targets, ...writable];
  const links = readable.filter((path) => !shown.some((folder) => isInside(folder, path)));
  const flags = [
    ...links.map((path) => ['--symlink', realpathSync(path), path]),
    ...targets.map((path) => ['--ro-bind', path, path]),
  ];
  return { shown, flags };
}

/** The default executor. Later mounts cover earlier ones. */
export const bubblewrap: Executor = async ({ argv, env }, rules) => {
  const { root, temp, network, writable, readOnly, hidden, home, readable } = rules;
  const bind = (flag: string) => (path: string) => [flag, path, path];
  const homes = home ? [home] : [];
  const inHome = home ? showInHome(home, readable, writable) : { shown: writable, flags: [] };
  const isVisible = (path: string) =>
    !['/tmp', ...homes].some((folder) => isInside(folder, path)) ||
    inHome.shown.some((folder) => isInside(folder, path) || isInside(path, folder));
  // The way to a workspace under /tmp is made anew each time, where no command can have planted a link.
  const underTmp = new Set([...writable, ...homes].flatMap((path) => /^\/tmp\/[^/]+(?=\/)/.exec(path)?.[0] ?? []));
  const frames = [...new Set([...underTmp, ...homes])].filter((folder) => !writable.includes(folder));
  // What is hidden for its name is found again wherever it is moved.
  const hiddenByPath = hidden.filter((path) => !(isInside(root, path) && isSecretName(basename(path))));
  const pinned = new Set([...readOnly, ...hiddenByPath].flatMap((path) => foldersAbove(path, writable)));
  const flags = [
    ['--unshare-all', ...(network ? ['--share-net'] : []), '--cap-drop', 'ALL'],
    ['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc', '--tmpfs', '/run', '--bind', temp, '/tmp'],
    ...(await fromRun(network)).map(bind('--ro-bind-try')),
    ...frames.map((folder) => ['--tmpfs', folder]),
    ...inHome.flags,
    ...[...writable, ...pinned].sort().map(bind('--bind')),
    ...readOnly.filter(isVisible).map(bind('--ro-bind')),
    ...hidden.filter(isVisible).map(cover),
    ...[...frames, '/run'].map((folder) => ['--remount-ro', folder]),
    ['--chdir', root, '--setenv', 'TMPDIR', '/tmp'],
  ];
  return { argv: ['bwrap', ...flags.flat(), '--', ...argv], env };
};
