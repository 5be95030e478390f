/** The home folder is empty in a sandbox, but for what it takes to build and test a project. */
import { readFile, realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { foldersAbove, isInside } from '../paths';

/** Where a tool keeps logins beside its programs, only the part with the programs is named, or `CREDENTIALS` has them. */
const TOOLCHAINS = [
  ...['.nvm', '.fnm', '.volta', '.nodenv', '.npm-global', '.bun', '.deno/bin', '.yarn/berry', '.cache/node/corepack'],
  ...['.pyenv', '.virtualenvs', '.conda/envs', 'miniconda3', 'anaconda3', 'miniforge3', '.cache/pypoetry/virtualenvs'],
  ...['.cargo', '.rustup', 'go/bin', 'go/pkg', '.rbenv', '.rvm', '.gem', '.ghcup', '.opam', '.dotnet/sdk'],
  ...['.sdkman', '.jdks', '.m2/repository', '.gradle/caches', '.gradle/jdks', '.gradle/wrapper', '.nuget/packages'],
  ...['.asdf', '.tool-versions', '.config/mise/config.toml', '.nix-profile', '.linuxbrew', '.cache/ms-playwright'],
  ...['bin', 'lib', 'pipx'].map((name) => `.local/${name}`),
  ...['fnm', 'pnpm', 'mise', 'pipx', 'uv/python', 'uv/tools', 'virtualenvs'].map((name) => `.local/share/${name}`),
  // A commit needs its author's name.
  ...['.gitconfig', '.config/git'],
];

/** Undefined where there is nothing to hide, as for a service's user whose home is `/` or does not exist. */
export async function realHome(): Promise<string | undefined> {
  const home = await realpath(homedir()).catch(() => undefined);
  return home === '/' || home === '/tmp' ? undefined : home;
}

/** The repository of a worktree. It has to point back, since a command can write a `.git` file that points anywhere. */
async function repositoryOfWorktree(root: string): Promise<string[]> {
  const pathIn = async (folder: string, name: string) =>
    resolve(folder, (await readFile(join(folder, name), 'utf8')).replace(/^gitdir: /, '').trim());
  try {
    const own = await realpath(await pathIn(root, '.git'));
    return !isInside(root, own) && (await pathIn(own, 'gitdir')) === join(root, '.git') ? [dirname(dirname(own))] : [];
  } catch {
    return [];
  }
}

/** The toolchains of the workspace at `root`, and those of `more` that lie in `home`. Some may not exist. */
export async function shownInHome(home: string, root: string, more: string[]): Promise<string[]> {
  const { PATH = '', VIRTUAL_ENV = '', CONDA_PREFIX = '', JAVA_HOME = '', GOROOT = '' } = process.env;
  const paths = [
    ...TOOLCHAINS.map((name) => join(home, name)),
    ...[...PATH.split(delimiter), VIRTUAL_ENV, CONDA_PREFIX, JAVA_HOME, GOROOT].filter(isAbsolute),
    join(process.execPath, '../../lib/node_modules'),
    ...foldersAbove(root).map((folder) => join(folder, 'node_modules')),
    ...(await repositoryOfWorktree(root)),
    ...more,
  ];
  return paths
    .map((path) => (isInside(homedir(), path) ? join(home, relative(homedir(), path)) : resolve(path)))
    .filter((path) => isInside(home, path));
}
