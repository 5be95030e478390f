import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import fs from 'node:fs/promises';
import path from 'node:path';
import { promisify } from 'node:util';
import { withLock } from './lock';

/** Receives one line of text at a time. */
export type OnProgress = (message: string) => void;

/** Pinned, because the dev server does not migrate its database between releases. */
export const VERSION = '1.7.0';
export const EXE = process.platform === 'win32' ? '.exe' : '';

const STAGING = 'installing-';
const TIMEOUT_MS = 15 * 60_000;

/** `target` appears in one rename, and only after the executable has run, so an interrupted install leaves none. */
export async function installTemporal(target: string, micromamba?: string, onProgress?: OnProgress): Promise<void> {
  const cache = path.dirname(target);
  await fs.mkdir(cache, { recursive: true });

  onProgress?.(`Installing Temporal ${VERSION} from ${micromamba ? 'conda-forge' : 'its makers'} into ${cache}, once`);
  let seconds = 0;
  const ticker = setInterval(() => onProgress?.(`Still installing Temporal (${(seconds += 5)} s)`), 5_000);
  await withLock(target, async () => {
    if (existsSync(target)) return;
    try {
      const staging = await fs.mkdtemp(path.join(cache, STAGING));
      const executable = await (micromamba ? fromCondaForge(micromamba, staging) : fromSdk(staging));
      await run(executable, ['--version']);
      await fs.rename(executable, target);
    } finally {
      await removeStaging(cache);
    }
  }).finally(() => clearInterval(ticker));
}

async function fromCondaForge(micromamba: string, staging: string): Promise<string> {
  const prefix = path.join(staging, 'env');
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await run(micromamba, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, `temporalio-cli=${VERSION}`]);
  return path.join(prefix, 'bin', `temporal${EXE}`);
}

/** Downloads in another process. In this one the SDK would print to stdout and install a runtime that we cannot replace. */
async function fromSdk(staging: string): Promise<string> {
  await run(process.execPath, [path.join(__dirname, 'download.js'), staging, `v${VERSION}`]);
  return path.join(staging, `temporal-v${VERSION}${EXE}`);
}

async function run(command: string, args: string[]): Promise<void> {
  await promisify(execFile)(command, args, { timeout: TIMEOUT_MS, windowsHide: true });
}

async function removeStaging(cache: string): Promise<void> {
  for (const name of await fs.readdir(cache)) {
    if (name.startsWith(STAGING)) await fs.rm(path.join(cache, name), { recursive: true, force: true, maxRetries: 3 });
  }
}
