/** Finds what a sandbox has to hide, and what it has to keep read-only because it is run outside it later. */
import { execFile } from 'node:child_process';
import { readdir, readlink, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { DENIED_NAME, foldersAbove, resolveFrom } from '../paths';
import { agentsFiles } from './agents-files';

/** Hidden even where the home folder is not: in a toolchain, or when the workspace is the home folder. */
export const CREDENTIALS = [
  ...['.ssh', '.gnupg', '.password-store', '.local/share/keyrings', '.pki', '.mozilla'],
  ...['.aws', '.azure', '.kube', '.docker', '.oci', '.terraform.d', '.vault-token'],
  ...['.netrc', '.git-credentials', '.npmrc', '.pypirc', '.pgpass', '.my.cnf', '.bash_history', '.zsh_history'],
  ...['.cargo/credentials', '.cargo/credentials.toml', '.gem/credentials', '.m2/settings.xml'],
  ...['.cache/huggingface/token', '.claude', '.codex'],
  ...['gcloud', 'gh', 'glab-cli', 'git/credentials', 'op', 'rclone', 'temporalio', 'google-chrome', 'chromium'].map(
    (name) => `.config/${name}`,
  ),
].map((name) => `~/${name}`);

/** What git runs, or takes its settings from, in a repository's own folder. */
const IN_GIT_FOLDER = ['hooks', 'config', 'config.worktree', 'commondir'];

/** Projects commit these, and git fails on a tracked file that it cannot read. */
const ENV_TEMPLATES = ['example', 'sample', 'template'].flatMap((name) => [`.env.${name}`, `${name}.env`]);

export const isSecretName = (name: string): boolean => DENIED_NAME.test(name) && !ENV_TEMPLATES.includes(name);

export interface Guarded {
  hidden: string[];
  /** Some may not exist. */
  readOnly: string[];
}

/** Calls `visit` for everything under `folder`, and goes into the folders for which it returns true. */
async function walk(folder: string, visit: (path: string, name: string) => boolean, closed: string[]): Promise<void> {
  const entries = await readdir(`${folder}/.`, { withFileTypes: true }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT' && error.code !== 'ENOTDIR') closed.push(folder);
    return [];
  });
  const folders = entries.filter((entry) => visit(`${folder}/${entry.name}`, entry.name) && entry.isDirectory());
  await Promise.all(folders.map(({ name }) => walk(`${folder}/${name}`, visit, closed)));
}

/** A `.git` that is a file points to the real folder. That holds those of submodules and worktrees, each with a HEAD. */
async function ofRepository(dotGit: string): Promise<string[]> {
  if (!(await stat(dotGit).catch(() => undefined))?.isDirectory()) return [dotGit];
  const folders = [dotGit];
  const visit = (path: string, name: string) => {
    if (name === 'HEAD') folders.push(dirname(path));
    return !['objects', 'refs', 'logs'].includes(name);
  };
  await Promise.all(['modules', 'worktrees'].map((name) => walk(join(dotGit, name), visit, [])));
  return folders.flatMap((folder) => IN_GIT_FOLDER.map((name) => join(folder, name)));
}

/** Husky's hooks, in `.husky/_`, run the scripts of the folder above. */
const withHuskyScripts = (hooks: string): string[] => (basename(hooks) === '_' ? [hooks, dirname(hooks)] : [hooks]);

/** What the links in a folder of hooks point to, whether or not it exists. */
async function linkedFrom(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const links = entries.filter((entry) => entry.isSymbolicLink());
  return Promise.all(
    links.map(async ({ name }) => resolve(await realpath(folder), await readlink(join(folder, name)))),
  );
}

/** The files that git reads its settings from, and the folder of hooks that they name. None if there is no git. */
async function namedByGit(folder: string, PATH: string): Promise<string[]> {
  const listing = await new Promise<string>((done) => {
    const options = { cwd: folder, env: { ...process.env, PATH } };
    execFile('git', ['config', '--list', '--show-origin', '-z'], options, (_, stdout) => done(stdout));
  });
  return [...listing.matchAll(/file:([^\0]*)\0([^\0\n]*)\n?([^\0]*)\0/g)].flatMap(([, origin, key, value]) => {
    const file = resolve(folder, origin!);
    if (key === 'core.hookspath' && value) return [file, ...withHuskyScripts(resolveFrom(folder, value))];
    return /^include(if\..*)?\.path$/.test(key!) ? [file, resolveFrom(dirname(file), value!)] : [file];
  });
}

/** The workspace may be a part of a project, and the worker may have been started in another folder. */
async function secretsAround(root: string): Promise<string[]> {
  const folders = [...new Set([...foldersAbove(root), process.cwd()])].filter((folder) => folder !== root);
  const secretsIn = async (folder: string) =>
    (await readdir(folder).catch(() => [])).filter(isSecretName).map((name) => join(folder, name));
  return (await Promise.all(folders.map(secretsIn))).flat();
}

/** The files with a secret's name, any of which may be a link to one without. Each read asks, so packages are skipped. */
export async function findSecrets(root: string): Promise<string[]> {
  const secrets = await secretsAround(root);
  const visit = (path: string, name: string) => {
    if (isSecretName(name)) secrets.push(path);
    return !isSecretName(name) && !['.git', 'node_modules', 'site-packages'].includes(name);
  };
  await walk(root, visit, []);
  return secrets;
}

/** It is searched for each time, at any depth, since an earlier command may have moved things. */
export async function findGuarded(root: string, PATH: string): Promise<Guarded> {
  const hidden: string[] = [];
  const repositories: string[] = [];
  const visit = (path: string, name: string) => {
    if (name === '.git') repositories.push(path);
    if (isSecretName(name)) hidden.push(path);
    return !isSecretName(name);
  };
  // A folder that cannot be listed is hidden whole: a command could open it up.
  await walk(root, visit, hidden);

  hidden.push(...(await secretsAround(root)));

  const ofGit = await Promise.all([
    ...repositories.map(ofRepository),
    ...[...new Set([root, ...repositories.map(dirname)])].map((folder) => namedByGit(folder, PATH)),
  ]);
  const linked = await Promise.all(ofGit.flat().map(linkedFrom));
  const ofHoldfast = ['agents.ts', '.env', '.holdfast'].map((name) => join(root, name));
  // The next search would run it, and it may be installed in the workspace.
  const { rgPath } = await import('@vscode/ripgrep');
  return { hidden, readOnly: [...ofGit.flat(), ...linked.flat(), ...ofHoldfast, ...agentsFiles, rgPath] };
}
