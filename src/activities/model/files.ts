/** Reads the files of a conversation for one request. */
import type { Model, ModelReply } from '../../agent/model';
import { BlobError, type Blobs } from '../../blobs';
import { sha256 } from '../../blobs/keys';
import { sizeOfAll } from '../../files/input';
import { filesIn, leavingOut, mapFiles, recordLeftOut } from '../../files/messages';
import { readFile } from '../../files/store';
import { refusedFiles } from '../../models/refused-files';
import {
  FILE_LIMITS,
  type FileRef,
  type LeftOutFiles,
  marked,
  type ModelMessage,
  type Refusal,
  withoutMark,
} from '../../protocol';
import { BYTES_PER_TOKEN } from '../../text';
import { refusal } from '../open';

/** Each request uploads its files again, and Claude takes 32 MB of base64 and 100 images in one. */
const CARRIED = { bytes: 20 * 2 ** 20, count: 100 };

/** It is no failure of the model, so no fallback is tried. The run waits for a store that is down. */
export class UnreadableFile extends Error {
  get refusal(): Refusal {
    const isDown = this.cause instanceof BlobError && this.cause.code === 'unavailable';
    return { ...refusal('file_unreadable', this.cause), ...(isDown && { passing: true }) };
  }
}

/** The messages with only the files that `model` is given, and the files that it is not. */
function selectFiles(messages: ModelMessage[], { accepts = [] }: Model) {
  const type = filesIn(messages).filter(({ kind }) => kind !== 'text' && !accepts.some((each) => each === kind));
  const readable = leavingOut(messages, type, 'type');
  const carried = carriedOf(readable);
  const room = filesIn(readable).filter((file) => !carried.includes(file));
  return { taken: leavingOut(readable, room, 'room'), type, room };
}

/** Which files the model did not see when it gave this reply. */
export function filesLeftOut(messages: ModelMessage[], model: Model, { native }: ModelReply): LeftOutFiles | undefined {
  if (filesIn(messages).length === 0) return undefined;
  const { taken, type, room } = selectFiles(messages, model);
  const refused = native ? refusedFiles(native.author, [...taken, { role: 'assistant', content: '', native }]) : [];
  return recordLeftOut(messages, { type, room, refused });
}

/** Text files join the text of their message, so every model and middleware reads them. Others get their `data`. */
export async function withFileContents(
  messages: ModelMessage[],
  model: Model,
  blobs: Blobs | undefined,
  signal: AbortSignal,
): Promise<ModelMessage[]> {
  if (filesIn(messages).length === 0) return messages;
  const { taken } = selectFiles(messages, model);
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

/**
 * The files that a request has room for. When new ones pass the bound, old ones go until half of it is free: each
 * change to earlier messages costs the provider's prompt cache.
 */
function carriedOf(messages: ModelMessage[]): FileRef[] {
  const carried: FileRef[] = [];
  const isOver = (bytes: number, count: number) => sizeOfAll(carried) > bytes || carried.length > count;
  let added = 0;
  for (const [index, message] of messages.entries()) {
    const files = filesIn([message]);
    carried.push(...files);
    added += files.length;
    const endsTurn = (messages[index + 1]?.role ?? 'assistant') === 'assistant';
    if (!endsTurn || added === 0) continue;
    if (isOver(CARRIED.bytes, CARRIED.count)) {
      while (carried.length > added && isOver(CARRIED.bytes / 2, CARRIED.count / 2)) carried.shift();
      while (isOver(FILE_LIMITS.totalBytes, CARRIED.count)) carried.shift();
    }
    added = 0;
  }
  return carried;
}

function quoted({ name, size, tokens }: FileRef, bytes: Buffer): string {
  const shown = bytes.subarray(0, tokens * BYTES_PER_TOKEN);
  // As a stream, it holds back a character that the cut has split.
  const text = new TextDecoder().decode(shown, { stream: true }).replace(/\r\n?/g, '\n').replace(/\n$/, '');
  const cut =
    shown.length < size ? `\n${marked(`[Cut to fit: these are the first ${shown.length} of ${size} bytes.]`)}` : '';
  // The text stays as it is, and cannot close its own tag.
  const tag = text.includes('</file') ? `file-${sha256(text).slice(0, 8)}` : 'file';
  return withoutMark(`<${tag} name=${JSON.stringify(name)}>\n${text}\n</${tag}>`) + cut;
}
