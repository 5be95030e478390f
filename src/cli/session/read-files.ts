/** The values of `--file`. */
import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import { FileError } from '../../files/errors';
import { checkCount, checkFiles, checkSize, type FileInput } from '../../files/input';
import { UsageError } from '../exit';
import { say } from '../render/terminal';

const STDIN = '-';

/** Refuses what `start` would, before any server or worker is started. */
export async function readFiles(paths: string[] = []): Promise<FileInput[]> {
  checkCount(paths.length);
  if (paths.indexOf(STDIN) !== paths.lastIndexOf(STDIN))
    throw new UsageError('Standard input can be read once, so give --file - once.');
  const files: FileInput[] = [];
  for (const path of paths) files.push(await read(path));
  checkFiles(files);
  return files;
}

/** It stops at the limit, since a pipe has no size and may have no end. */
async function read(path: string): Promise<FileInput> {
  const name = path === STDIN ? 'stdin' : basename(path);
  if (path === STDIN && process.stdin.isTTY) say('Reading the file from the terminal. End it with Ctrl-D.', 'dim');
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (path === STDIN ? process.stdin : createReadStream(path)) as AsyncIterable<Buffer>) {
      checkSize(name, (size += chunk.length));
      chunks.push(chunk);
    }
  } catch (cause) {
    if (cause instanceof FileError) throw cause;
    throw new UsageError(`Could not read --file ${JSON.stringify(path)}: ${(cause as Error).message}`, { cause });
  }
  return { name, data: Buffer.concat(chunks) };
}
