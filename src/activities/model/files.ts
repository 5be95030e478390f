/** Reads the files of a conversation for one request. */
import type { Model } from '../../agent/model';
import { BlobError, type Blobs } from '../../blobs';
import { filesIn, leavingOut, mapFiles } from '../../files/messages';
import { readFile } from '../../files/store';
import type { FileRef, ModelMessage, Refusal } from '../../protocol';
import { BYTES_PER_TOKEN } from '../../text';
import { refusal } from '../open';

/** It is no failure of the model, so no fallback is tried. The run waits for a store that is down. */
export class UnreadableFile extends Error {
  get refusal(): Refusal {
    const isDown = this.cause instanceof BlobError && this.cause.code === 'unavailable';
    return { ...refusal('file_unreadable', this.cause), ...(isDown && { passing: true }) };
  }
}

/** Text files join the text of their message, so every model and middleware reads them. Others get their `data`. */
export async function withFileContents(
  messages: ModelMessage[],
  { accepts = [] }: Model,
  blobs: Blobs | undefined,
  signal: AbortSignal,
): Promise<ModelMessage[]> {
  if (filesIn(messages).length === 0) return messages;
  const isTaken = ({ kind }: FileRef) => kind === 'text' || accepts.some((each) => each === kind);
  const taken = leavingOut(messages, (file) => !isTaken(file), 'you cannot be sent a file of this type');
  const read = async (file: FileRef) => [file, await readFile(file, blobs, signal)] as const;
  const contents = new Map(
    await Promise.all(filesIn(taken).map(read)).catch((cause: unknown) => {
      throw new UnreadableFile('A file cannot be read.', { cause });
    }),
  );
  return mapFiles(taken, (file) => {
    const bytes = contents.get(file)!;
    return file.kind === 'text' ? quoted(file, bytes) : { ...file, data: bytes.toString('base64') };
  });
}

function quoted({ name, tokens }: FileRef, bytes: Buffer): string {
  const shown = bytes.subarray(0, tokens * BYTES_PER_TOKEN);
  // As a stream, it holds back a character that the cut has split.
  const text = new TextDecoder().decode(shown, { stream: true }).replaceAll('\r\n', '\n').replace(/\n$/, '');
  const cut =
    shown.length < bytes.length ? `\n[Cut to fit: these are the first ${shown.length} of ${bytes.length} bytes.]` : '';
  return `<file name=${JSON.stringify(name)}>\n${text}\n</file>${cut}`;
}
