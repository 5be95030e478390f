/** From the bytes of files to their references, and back. */
import { BlobError, type Blobs, SET_A_STORE } from '../blobs';
import { type BlobOwner, FILE_LIMITS, type FileRef } from '../protocol';
import { FileError } from './errors';
import { type CheckedFile, sizeOfAll } from './input';

/** With no store, small files travel in history. With `until`, it waits for a store that is down. */
export async function storeFiles(
  files: CheckedFile[],
  blobs: Blobs | undefined,
  owner: BlobOwner,
  until?: AbortSignal,
): Promise<FileRef[]> {
  if (blobs)
    return Promise.all(
      files.map(async ({ bytes, ...file }) => ({ ...file, blob: await blobs.put(bytes, owner, until) })),
    );
  checkInline(files);
  return files.map(({ bytes, ...file }) => ({ ...file, data: bytes.toString('base64') }));
}

export function checkInline(files: Pick<FileRef, 'name' | 'size'>[]): void {
  const size = sizeOfAll(files);
  if (size <= FILE_LIMITS.inlineBytes) return;
  const names = files.map(({ name }) => JSON.stringify(name)).join(', ');
  const problem = `With no blob store, files can have ${FILE_LIMITS.inlineBytes} bytes together, not ${size} (${names}).`;
  throw new FileError('no_store', `${problem} ${SET_A_STORE}`);
}

/** Rejects with a BlobError that names the file. */
export async function readFile(file: FileRef, blobs: Blobs | undefined, signal?: AbortSignal): Promise<Buffer> {
  if (file.blob === undefined) return Buffer.from(file.data!, 'base64');
  const unreadable = `The file ${JSON.stringify(file.name)} cannot be read.`;
  if (!blobs)
    throw new BlobError('no_store', `${unreadable} It is in a blob store, and none is set here. ${SET_A_STORE}`);
  try {
    const { buffer, byteOffset, length } = await blobs.get(file.blob, signal);
    return Buffer.from(buffer, byteOffset, length);
  } catch (error) {
    throw error instanceof BlobError ? new BlobError(error.code, `${unreadable} ${error.message}`) : error;
  }
}
