import { existsSync } from 'node:fs';
import { readFile, rm, rmdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ToolError } from '../../agent/errors';
import type { KeptFile, Restored } from '../../protocol';
import { oneAtATime } from './change';
import { hashOf, KEPT_DAYS, keptAt, type KeptRecord, recordOf } from './kept';
import { locateFile, type Place } from './paths';
import { replaceFile } from './replace-file';

export const isRestored = (file: KeptFile): boolean => existsSync(keptAt(file).undone);

/** Takes back one change, unless the file has changed since. A second call does nothing. */
export const restore = (file: KeptFile): Promise<Restored> =>
  oneAtATime(() => restoreOnce(file)).then(
    (cause) => ({ cause }),
    (error: Error) => ({ cause: `"${file.path}" could not be restored: ${error.message}` }),
  );

/** Returns why the file was left alone. */
async function restoreOnce(file: KeptFile): Promise<string | undefined> {
  if (!file.change || isRestored(file)) return undefined;
  const at = keptAt(file);
  const record = await recordOf(file);
  if (!record || (record.before && !existsSync(at.copy)))
    return `No copy of "${file.path}" is in ${file.root}/.holdfast. Copies are kept for ${KEPT_DAYS} days, where the tools ran.`;

  const changed = `"${file.path}" has changed since, so it was left alone.`;
  const place = await locateFile(file.root, `./${record.path}`).catch((error: unknown) => {
    if (!(error instanceof ToolError)) throw error;
  });
  // Otherwise a link or a folder has taken its place.
  if (place?.name !== record.path) return changed;
  const now = place.stats && (await hashOf(place.file));
  if (now !== record.before) {
    if (now !== record.after) return changed;
    await putBack(place, record, at.copy);
  }
  await writeFile(at.undone, '');
  return undefined;
}

async function putBack({ root, file }: Place, { before, folders }: KeptRecord, copy: string): Promise<void> {
  if (before) {
    if ((await hashOf(copy)) !== before) throw new Error('its copy is damaged.');
    return replaceFile(file, await readFile(copy));
  }
  await rm(file);
  // A folder stays if something else has been put into it.
  for (const folder of folders) await rmdir(join(root, folder)).catch(() => {});
}
