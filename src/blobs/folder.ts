import fs from 'node:fs/promises';
import path from 'node:path';
import type { Backend, StoredBlob } from './backend';

const hasCode = (error: unknown, ...codes: string[]) => codes.includes((error as NodeJS.ErrnoException).code ?? '');

/** Blobs as files. The folder itself is never created: one that is gone is a share that is not mounted. */
export class FolderBackend implements Backend {
  constructor(readonly location: string) {}

  async write(key: string, data: Uint8Array): Promise<void> {
    const { default: writeAtomically } = await import('write-file-atomic');
    const file = path.join(this.location, key);
    await fs.access(this.location);
    await fs.mkdir(path.dirname(file), { recursive: true });
    await writeAtomically(file, Buffer.from(data.buffer, data.byteOffset, data.length));
  }

  read(key: string, signal: AbortSignal): Promise<Uint8Array | undefined> {
    return this.unlessAbsent(() => fs.readFile(path.join(this.location, key), { signal }));
  }

  async writtenAt(key: string): Promise<Date | undefined> {
    return (await this.unlessAbsent(() => fs.stat(path.join(this.location, key))))?.mtime;
  }

  async *list(prefix: string): AsyncIterable<StoredBlob> {
    const entries = await this.unlessAbsent(() =>
      fs.readdir(path.join(this.location, prefix), { withFileTypes: true }),
    );
    for (const entry of entries ?? []) {
      const key = prefix + entry.name;
      if (entry.isDirectory()) yield* this.list(`${key}/`);
      const stats = entry.isFile() && (await this.unlessAbsent(() => fs.stat(path.join(this.location, key))));
      if (stats) yield { key, bytes: stats.size, writtenAt: stats.mtime };
    }
  }

  async delete(key: string): Promise<void> {
    const file = path.join(this.location, key);
    await fs.rm(file, { force: true });
    await fs.rmdir(path.dirname(file)).catch((error: unknown) => {
      if (!hasCode(error, 'ENOTEMPTY', 'EEXIST', 'ENOENT')) throw error;
    });
  }

  /** It looks twice, since the folder may have been away for the first look, and be back for the check. */
  private async unlessAbsent<Value>(read: () => Promise<Value>): Promise<Value | undefined> {
    for (let looks = 0; looks < 2; looks++) {
      try {
        return await read();
      } catch (error) {
        if (!hasCode(error, 'ENOENT')) throw error;
        await fs.access(this.location);
      }
    }
    return undefined;
  }
}
