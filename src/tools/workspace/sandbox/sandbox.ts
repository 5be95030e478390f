import { randomBytes } from 'node:crypto';
import { lstat, mkdtemp, realpath, rename, rm } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { delimiter, isAbsolute, join, relative } from 'node:path';
import { text } from 'node:stream/consumers';
import { ToolError } from '../../../agent/errors';
import { withoutSecrets } from '../environment';
import { makeHome } from '../kept';
import { deny, follow, isInside, type Place, resolveFrom } from '../paths';
import { supervise } from '../supervisor';
import { bubblewrap, howToMend } from './bubblewrap';
import { CREDENTIALS, findGuarded, findSecrets } from './guarded';
import { realHome, shownInHome } from './home';
import type { Program, SandboxOptions, SandboxRules } from './options';

/** The last two are what git says of a hidden file that it tracks. */
const FILE_REFUSAL =
  /read-only file system|permission denied|not permitted|resource busy|\b(EROFS|EACCES|EBUSY)\b|unsupported file type|only add regular files/i;
const MISSING = /no such file|\bENOENT\b/i;
const NETWORK_REFUSAL =
  /unreachable|resolve host|name resolution|connection refused|(n't|not|failed to) connect|\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED)\b/i;

const HOW_TO_DO_WITHOUT =
  "Or run commands with all your rights: --no-sandbox for the built-in agent, `sandbox: false` in your own agent's workspaceTools.";

export interface Confined {
  program: Program;
  /** Renames what the program has put at a read-only path, and returns a notice if there was any. */
  setAside: () => Promise<string | undefined>;
}

const real = (path: string) => realpath(path).catch(() => undefined);
const whereItLeads = async (path: string) => (await follow(path).catch(() => path)) ?? path;
const existing = async (paths: string[]): Promise<string[]> => [
  ...new Set((await Promise.all(paths.map(real))).filter((path) => path !== undefined)),
];
const isInsideAny = (folders: string[], path: string) => folders.some((folder) => isInside(folder, path));
const outermost = (paths: string[]) =>
  paths.filter((path) => !paths.some((other) => other !== path && isInside(other, path)));

/** The rules of one workspace's commands. */
export class Sandbox {
  private temp?: Promise<string>;
  private hasStarted = false;

  constructor(private readonly options: SandboxOptions) {}

  /** For the model. */
  get description(): string {
    const { network, readable = [], writable = [], readOnly = [], hidden = [] } = this.options;
    return [
      `It runs in a sandbox, and can write only in ${['the workspace', '$TMPDIR', ...writable].join(', ')}.`,
      `Read-only: ${["git's hooks and config", 'the agents file', ...readOnly].join(', ')}.`,
      `Unreadable: ${['.env* and *.env but for templates', '.holdfast', 'credentials', ...hidden].join(', ')}.`,
      `The home folder looks empty but for ${['toolchains', ...readable].join(', ')}.`,
      network
        ? "A call cannot see or stop another call's processes."
        : "It has no network, and cannot reach another call's processes: start a server and use it in one call.",
    ].join(' ');
  }

  /** A notice for the model, if `output` reads like a refusal. The system's own words do not name the sandbox. */
  explain(output: string, root: string): string | undefined {
    const missesHome = output
      .split('\n')
      .some((line) => line.includes(homedir()) && MISSING.test(line) && !line.includes(root));
    const missesNetwork = !this.options.network && NETWORK_REFUSAL.test(output);
    if (!FILE_REFUSAL.test(output) && !missesHome && !missesNetwork) return undefined;
    return `The sandbox may have refused this. ${this.description} Do not work around it: if the task needs more, tell the user.`;
  }

  /** What the file tools must not read in the workspace, besides the names that they are always denied. */
  async hiddenIn(root: string): Promise<string[]> {
    const paths = await Promise.all([...this.hiddenByName(root), ...(await findSecrets(root))].map(whereItLeads));
    return paths.filter((path) => path !== root && isInside(root, path));
  }

  /** The file tools obey the same rules, or they would be the way out. */
  async checkRead({ root, file, name }: Place): Promise<void> {
    if (isInsideAny(await this.hiddenIn(root), file)) deny(name, 'is hidden by the sandbox, since it may hold secrets');
  }

  async checkWrite({ root, file, name }: Place): Promise<void> {
    const { readOnly } = await this.guarded(root, await this.outerPath(root));
    const places = await Promise.all(readOnly.map(whereItLeads));
    if (isInsideAny(places, file) || name.split('/').includes('.git'))
      deny(name, "is read-only in the sandbox, as are git's own files and the agents file, which run outside it later");
  }

  /** Throws if the sandbox cannot start. */
  async check(root: string): Promise<void> {
    if (!this.hasStarted) await this.confine({ argv: ['true'], env: {} }, root);
  }

  async confine(program: Program, root: string): Promise<Confined> {
    // Made now, so that it is hidden before anything is kept in it.
    await makeHome(root).catch(() => {});
    const PATH = await this.outerPath(root);
    const [guarded, writable] = await Promise.all([this.guarded(root, PATH), this.writable(root)]);
    const hidden = outermost((await existing(guarded.hidden)).filter((path) => !isInside(path, root)));
    const isOpen = (path: string) => isInsideAny(writable, path) && !isInsideAny(hidden, path);
    const readOnly = outermost(await existing(guarded.readOnly)).filter((path) => isOpen(path) || isInside(path, root));
    const temp = await (this.temp ??= mkdtemp(join(tmpdir(), 'holdfast-sandbox-')).then((made) => realpath(made)));
    const home = await this.home(root, writable, hidden);
    const rules = { root, temp, network: this.options.network ?? false, writable, readOnly, hidden, ...home };
    const wrap = (inner: Program) => this.wrap(inner, rules, PATH);
    if (!this.hasStarted) await this.tryOut(wrap, root);
    return { program: await wrap(program), setAside: await watch(guarded.readOnly.filter(isOpen), root) };
  }

  async close(): Promise<void> {
    const { temp } = this;
    this.temp = undefined;
    if (temp) await rm(await temp, { recursive: true, force: true });
  }

  private hiddenByName(root: string): string[] {
    return [...CREDENTIALS, ...(this.options.hidden ?? [])].map((path) => resolveFrom(root, path));
  }

  private async guarded(root: string, PATH: string) {
    const { readOnly = [] } = this.options;
    const found = await findGuarded(root, PATH);
    return {
      hidden: [...found.hidden, ...this.hiddenByName(root)],
      readOnly: [...found.readOnly, ...readOnly.map((path) => resolveFrom(root, path))],
    };
  }

  private async home(
    root: string,
    writable: string[],
    hidden: string[],
  ): Promise<Pick<SandboxRules, 'home' | 'readable'>> {
    const home = await realHome();
    // A command could put a link to any folder in a place that it may write.
    const isFixed = (path: string) => !isInsideAny(writable, path);
    const more = (this.options.readable ?? []).map((path) => resolveFrom(root, path)).filter(isFixed);
    if (!home || isInsideAny([...writable, ...hidden, ...(await existing(more))], home)) return { readable: [] };
    const readable = [];
    for (const path of new Set((await shownInHome(home, root, more)).filter(isFixed))) {
      const target = await real(path);
      if (target && !isInside(target, home) && !isInsideAny(hidden, target)) readable.push(path);
    }
    return { home, readable: outermost(readable) };
  }

  private writable(root: string): Promise<string[]> {
    return existing([root, ...(this.options.writable ?? []).map((path) => resolveFrom(root, path))]);
  }

  /** The PATH of what runs outside the sandbox. npx adds node_modules/.bin, where a command could put its own `bwrap`. */
  private async outerPath(root: string): Promise<string> {
    const writable = await this.writable(root);
    const entries = (process.env.PATH ?? '').split(delimiter);
    const folders = await existing(entries.filter((entry) => isAbsolute(entry) && !isInsideAny(writable, entry)));
    // An empty PATH would mean the current folder.
    return folders.filter((folder) => !isInsideAny(writable, folder)).join(delimiter) || '/usr/bin';
  }

  private async wrap({ argv, env }: Program, rules: SandboxRules, PATH: string): Promise<Program> {
    const { executor = bubblewrap } = this.options;
    return executor({ argv: ['env', `PATH=${env.PATH ?? PATH}`, ...argv], env: { ...env, PATH } }, rules);
  }

  /** Otherwise a sandbox that cannot start would look like a command that failed. */
  private async tryOut(wrap: (program: Program) => Promise<Program>, root: string): Promise<void> {
    const child = await supervise(await wrap({ argv: ['true'], env: withoutSecrets(process.env) }), root);
    const [code, output] = await Promise.all([child.exitCode, text(child.output)]);
    this.hasStarted = code === '0';
    if (this.hasStarted) return;
    const cause = output.replace(/^bash: line \d+: /, '').trim() || `exit code ${code}`;
    const message = [
      `The sandbox cannot start (${cause}), and no command runs without it.`,
      this.options.executor ? 'Check its executor.' : howToMend(cause),
      HOW_TO_DO_WITHOUT,
    ];
    throw new ToolError('failed', message.join(' '), { hint: 'Tell the user.' });
  }
}

/** Only what exists can be made read-only, and a link can be replaced. So these paths are checked afterwards. */
async function watch(paths: string[], root: string): Promise<Confined['setAside']> {
  const targetOf = async (path: string) =>
    (await lstat(path).catch(() => undefined)) && ((await real(path)) ?? 'nothing');
  const before = await Promise.all(paths.map(targetOf));
  return async () => {
    const moved = [];
    for (const [index, path] of paths.entries()) {
      const now = await targetOf(path);
      if (now === undefined || now === before[index]) continue;
      const aside = `${path}.refused-${randomBytes(3).toString('hex')}`;
      const outcome = await rename(path, aside).then(
        () => `was renamed to ${relative(root, aside)}`,
        (error: Error) => `could not be renamed, so tell the user to remove it (${error.message})`,
      );
      moved.push(`${relative(root, path)} ${outcome}`);
    }
    if (moved.length === 0) return undefined;
    return `The sandbox lets no command create a file that takes effect outside it later: ${moved.join('; ')}.`;
  };
}

/** Rejects, and says how to install it, if the default sandbox cannot start in this folder. */
export async function checkSandbox(): Promise<void> {
  const sandbox = new Sandbox({});
  await sandbox.check(await realpath('.')).finally(() => sandbox.close());
}
