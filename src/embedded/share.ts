import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { temporalExecutable } from './executable';
import type { OnProgress } from './install';
import { homeOf, type Link, linkToKeeper } from './link';
import type { Endpoints, Ports, ServerOptions } from './server';

export interface EmbeddedOptions extends Ports {
  /** Called only while Temporal is being installed. */
  onProgress?: OnProgress;
}

export interface EmbeddedServer extends Endpoints {
  /** Resolves after `release()`, or earlier if the server is killed or crashes. */
  closed: Promise<void>;
  /** Stops the server, unless someone else is using it. Until then, this process stays alive. */
  release(): Promise<void>;
}

const STANDARD_PORTS = { port: 7233, uiPort: 8233 };
const RETENTION = '720h';
const ATTEMPTS = 10;
// This path finds the built file from `dist/` and from `src/`, which tests import.
const KEEPER = path.join(__dirname, '../../dist/embedded/keeper.js');

/** Joins the folder's server, and starts it first if nobody has. */
export async function useEmbeddedServer(folder: string, options: EmbeddedOptions = {}): Promise<EmbeddedServer> {
  const home = prepareHome(folder);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const link = (await linkToKeeper(home)) ?? (await startKeeper(home, options));
    const report = await link?.report();
    if (!link || !report) continue;

    const release = () => link.release();
    const refuse = (message: string) => release().then(() => Promise.reject(new Error(message)));
    if ('error' in report) return refuse(report.error);
    const { address, uiUrl } = report;
    if (differs(options.port, address) || differs(options.uiPort, uiUrl)) {
      return refuse(
        `This folder's server already runs at ${address}, with its UI at ${uiUrl}. Use it, or stop it first.`,
      );
    }
    return { address, uiUrl, closed: link.closed, release };
  }
  throw new Error(`The server of ${home} ends as soon as it starts. Set TEMPORAL_ADDRESS to use another one.`);
}

const differs = (wanted: number | undefined, endpoint: string) => Boolean(wanted) && !endpoint.endsWith(`:${wanted}`);

/** Histories hold prompts and the contents of files, so neither git nor another user gets them. */
export function prepareHome(folder: string): string {
  const home = homeOf(folder);
  try {
    fs.mkdirSync(home, { recursive: true, mode: 0o700 });
    fs.chmodSync(home, 0o700);
    const ignore = path.join(home, '.gitignore');
    // Rewriting it on a full disk would leave it empty.
    if (!fs.statSync(ignore, { throwIfNoEntry: false })?.size) fs.writeFileSync(ignore, '*\n');
  } catch (cause) {
    const advice = 'Work in a folder that you can write to, or set TEMPORAL_ADDRESS.';
    throw new Error(`Cannot keep runs in ${home}: ${(cause as Error).message}. ${advice}`, { cause });
  }
  return home;
}

/** Links to the new keeper, or to the one that was started at the same moment and won. */
async function startKeeper(home: string, { port, uiPort, onProgress }: EmbeddedOptions): Promise<Link | undefined> {
  const executable = await temporalExecutable(onProgress);
  const options: ServerOptions = {
    executable,
    dbFile: 'temporal.db',
    port,
    uiPort,
    prefer: STANDARD_PORTS,
    retention: RETENTION,
  };
  const keeper = spawn(process.execPath, [KEEPER, JSON.stringify(options)], {
    cwd: home,
    env: { ...process.env, NODE_OPTIONS: undefined },
    // Out of reach of this terminal's Ctrl-C.
    detached: true,
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    windowsHide: true,
  });
  let output = '';
  keeper.stderr?.on('data', (data: Buffer) => (output += data.toString()));
  try {
    await Promise.race([once(keeper, 'message'), once(keeper, 'close')]);
    if (keeper.exitCode) throw new Error(`Could not start the server of ${home}: ${output.trim()}`);
    return await linkToKeeper(home);
  } finally {
    if (keeper.connected) keeper.disconnect();
    keeper.stderr?.destroy();
    keeper.unref();
  }
}
