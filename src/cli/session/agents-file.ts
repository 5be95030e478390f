import fs from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import { createJiti } from 'jiti';
import type { Agent } from '../../agent/agent';
import { agentsFiles } from '../../tools/workspace/sandbox/agents-files';
import { readText } from './env';
import { explain, UsageError } from '../exit';
import { asTscReads } from './typescript';

export const DEFAULT_FILE = 'agents.ts';
const SHARED = ['holdfast', 'holdfast/client', 'holdfast/http', 'holdfast/worker', 'holdfast/testing', 'zod', 'zod/v4'];

export const findAgentsFile = (named?: string): string | undefined =>
  named ?? (fs.existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);

export async function loadAgents(file: string): Promise<Agent[]> {
  if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new UsageError(`No agents file ${path.resolve(file)}. \`holdfast init\` writes one.`);
  }
  const agents: unknown[] = [await loadDefault(file)].flat();
  if (agents.length > 0 && agents.every(isAgent)) return agents;
  throw new UsageError(
    `The default export of ${file} must be an agent or an array of agents: export default defineAgent({ ... }).`,
  );
}

/** In CommonJS, `module.exports` is the default export. */
export async function loadDefault(file: string): Promise<unknown> {
  const loaded = (await loadModule(file)) as { __esModule?: true; default?: unknown } | undefined;
  return loaded?.__esModule ? loaded.default : loaded;
}

/** The exports of a user's TypeScript or JavaScript file. */
export function loadModule(file: string): Promise<unknown> {
  agentsFiles.add(path.resolve(file));
  const filename = fs.realpathSync(file);
  return evaluate(filename, readText(file)).catch((error: unknown) => {
    throw new UsageError(`Could not load ${placeOf(error, filename) ?? file}: ${explain(error).trim()}`);
  });
}

const isAgent = (value: unknown): value is Agent =>
  typeof value === 'object' && value !== null && 'definition' in value;

/** The file gets this process's own holdfast and zod, whether its folder has another copy or none. */
async function evaluate(filename: string, source: string): Promise<unknown> {
  const load = createRequire(__filename);
  const virtualModules = {};
  for (const name of SHARED) {
    Object.defineProperty(virtualModules, name, { enumerable: true, get: (): unknown => load(name) });
  }
  const jiti = createJiti(__filename, { virtualModules, ...asTscReads(filename) });
  // Otherwise Node gets an .mjs file first, and jiti runs it a second time if that throws.
  const loaded = await jiti.evalModule(source, { filename, async: true, forceTranspile: true });
  // A file that comes compiled from the cache has not been looked at yet.
  for (const file of Object.keys(jiti.cache).filter(isUsersSource)) readText(file);
  return loaded;
}

const OWN_CODE = path.join(__dirname, '../..');
const isUsersSource = (file: string) =>
  /\.([cm]?[jt]sx?|json)$/.test(file) && !file.startsWith(OWN_CODE) && !file.split(path.sep).includes('node_modules');

function placeOf(error: unknown, filename: string): string | undefined {
  const line = error instanceof Error && error.stack?.split(`${filename}:`)[1]?.match(/^\d+/)?.[0];
  return line ? `${path.relative('.', filename)}:${line}` : undefined;
}
