import type { Blobs } from '../blobs';
import { type FileRef, filesField } from '../protocol';
import type { RecordedFile } from './recording';

/** Puts recorded files into a case's blob store. It gives a field to spread. */
export async function storedFiles(files: RecordedFile[] = [], blobs: Blobs): Promise<{ files?: FileRef[] }> {
  const stored = files.map(async ({ data, ...file }) => ({
    ...file,
    blob: await blobs.put(Buffer.from(data, 'base64'), { runId: 'rehearsal' }),
  }));
  return filesField(await Promise.all(stored));
}
