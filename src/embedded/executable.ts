import { accessSync, constants, statSync } from 'node:fs';
import path from 'node:path';
import envPaths from 'env-paths';
import { EXE, installTemporal, type OnProgress, VERSION } from './install';

const HOW_TO_GET_IT =
  'Install the Temporal CLI (https://docs.temporal.io/cli) and put it on PATH or name it in HOLDFAST_TEMPORAL_PATH, ' +
  'or set TEMPORAL_ADDRESS to use a server that is already running.';

/** The path of the Temporal CLI, which is installed into the user's cache if it is nowhere else. */
export async function temporalExecutable(onProgress?: OnProgress): Promise<string> {
  const setting = process.env.HOLDFAST_TEMPORAL_PATH;
  if (setting) {
    if (isExecutable(setting)) return path.resolve(setting);
    throw new Error(`HOLDFAST_TEMPORAL_PATH is "${setting}", which is not an executable file. Correct it or unset it.`);
  }

  const cached = path.join(envPaths('holdfast', { suffix: '' }).cache, `temporal-${VERSION}${EXE}`);
  const executable = onPath('temporal') ?? cached;
  if (isExecutable(executable)) return executable;

  try {
    await installTemporal(cached, onPath('micromamba'), onProgress);
  } catch (cause) {
    throw new Error(`Could not install Temporal: ${(cause as Error).message}\n${HOW_TO_GET_IT}`, { cause });
  }
  return cached;
}

/** Skips the relative entries of PATH: they point into the current folder, where an agent could have put a program. */
function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(path.delimiter).filter((folder) => path.isAbsolute(folder));
  return folders.map((folder) => path.join(folder, name + EXE)).find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}
