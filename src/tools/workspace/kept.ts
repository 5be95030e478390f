/** Copies of what the file tools replaced. They lie in the workspace, so every worker that has the folder has them. */
import { createHash, randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { constants, copyFile, mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { KeptFile } from '../../protocol';
import { ifMissing, type Place } from './paths';

export const KEPT_DAYS = 30;
const DAY_MS = 86_400_000;

export interface KeptRecord {
  path: string;
  /** Hashes of the content. With no `before`, there was no file. */
  before?: string;
  after: string;
  /** The folders that were made for the file, innermost first. */
  folders: string[];
}

/** Where one change's record, its copy of the old content, and the mark that it was undone are. */
export function keptAt({ root, id }: Pick<KeptFile, 'root' | 'id'>) {
  const base = join(root, '.holdfast', 'undo', encodeURIComponent(id));
  return { record: `${base}.json`, copy: `${base}.before`, undone: `${base}.undone` };
}

/** It holds the contents of files, so neither git nor another user gets it. */
export async function makeHome(root: string): Promise<void> {
  const home = join(root, '.holdfast');
  if (await mkdir(home, { recursive: true, mode: 0o700 })) await writeFile(join(home, '.gitignore'), '*\n');
}

export async function hashOf(file: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file)) hash.update(chunk as Buffer);
  return hash.digest('hex');
}

async function missingFolders(folder: string): Promise<string[]> {
  return (await stat(folder).catch(ifMissing)) ? [] : [folder, ...(await missingFolders(dirname(folder)))];
}

/** Call it before `content` is written. */
export async function keep({ root, file, name: path, stats }: Place, content: Buffer): Promise<KeptFile> {
  const id = randomUUID();
  const at = keptAt({ root, id });
  await makeHome(root);
  await mkdir(dirname(at.record), { recursive: true, mode: 0o700 });
  await prune(dirname(at.record));
  if (stats) await copyFile(file, at.copy, constants.COPYFILE_FICLONE);
  const record: KeptRecord = {
    path,
    before: stats && (await hashOf(at.copy)),
    after: createHash('sha256').update(content).digest('hex'),
    folders: (await missingFolders(dirname(file))).map((folder) => relative(root, folder)),
  };
  await writeFile(at.record, JSON.stringify(record));
  return { root, id, path, change: !stats ? 'created' : record.before === record.after ? undefined : 'modified' };
}

export async function recordOf(file: KeptFile): Promise<KeptRecord | undefined> {
  const text = await readFile(keptAt(file).record, 'utf8').catch(ifMissing);
  return text ? (JSON.parse(text) as KeptRecord) : undefined;
}

const prunedToday = new LRUCache<string, true>({ max: 1_000, ttl: DAY_MS });

async function prune(folder: string): Promise<void> {
  if (prunedToday.has(folder)) return;
  prunedToday.set(folder, true);
  for (const name of await readdir(folder)) {
    const stats = await stat(join(folder, name)).catch(ifMissing);
    if (stats && Date.now() - stats.mtimeMs > KEPT_DAYS * DAY_MS) await rm(join(folder, name), { force: true });
  }
}
