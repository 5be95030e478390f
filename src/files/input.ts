/** Files as users give them, and the checks that come before any is stored. */
import { types } from 'node:util';
import { z } from 'zod';
import { describeIssues, options } from '../agent/definition';
import { FILE_LIMITS, type FileRef } from '../protocol';
import { FileError } from './errors';
import { claimsToBeImageOrPdf, identify } from './identify';
import { tokensOf } from './tokens';

export interface FileInput {
  name: string;
  /** Default: that of an image, a PDF or plain text, by the bytes. */
  mediaType?: string;
  /** A string is the content of a text file. */
  data: Uint8Array | string;
}

export interface CheckedFile extends Omit<FileRef, 'blob' | 'data'> {
  bytes: Buffer;
}

const { nameLength } = FILE_LIMITS;

const fileInput = options({
  name: z
    .string()
    .max(nameLength)
    .regex(/^[^\p{Cc}\p{Cs}]+$/u, 'expected some text with no control character'),
  // A browser gives an empty type for a file that it does not know.
  mediaType: z
    .string()
    .transform((type) => type.split(';', 1)[0]!.trim().toLowerCase())
    .pipe(z.string().regex(/^([\w.+-]{1,100}\/[\w.+-]{1,100})?$/, 'expected a media type such as "image/png"'))
    .optional(),
  data: z.union([z.string(), z.custom<Uint8Array>(types.isUint8Array)], 'expected a Buffer, a Uint8Array or text'),
});

const megabytes = (bytes: number) => `${bytes / 2 ** 20} MB`;

export function checkSize(name: string, size: number): void {
  if (size <= FILE_LIMITS.bytes) return;
  const limit = `the limit of ${megabytes(FILE_LIMITS.bytes)} (${FILE_LIMITS.bytes} bytes)`;
  throw new FileError('too_large', `The file ${JSON.stringify(name)} is over ${limit}.`);
}

export function checkCount(count: number): void {
  if (count > FILE_LIMITS.count)
    throw new FileError('too_many', `${count} files are over the limit of ${FILE_LIMITS.count} at once.`);
}

export function checkTotal(files: { size: number }[]): void {
  const { totalBytes } = FILE_LIMITS;
  if (sizeOfAll(files) > totalBytes)
    throw new FileError('too_large', `The files together are over the limit of ${megabytes(totalBytes)}.`);
}

export const sizeOfAll = (files: { size: number }[]): number => files.reduce((sum, { size }) => sum + size, 0);

export function checkFile(given: unknown): CheckedFile {
  const parsed = fileInput.safeParse(given);
  if (!parsed.success) throw new FileError('invalid', `Invalid file: ${describeIssues(parsed.error)}.`);
  const { name, data } = parsed.data;
  const invalid = (problem: string) => new FileError('invalid', `The file ${JSON.stringify(name)} ${problem}`);
  checkSize(name, Buffer.byteLength(data));
  const stated = parsed.data.mediaType || undefined;
  // A copy, since the caller may use its buffer again while this one is being stored.
  const { mediaType, kind, bytes } = identify(Buffer.from(data), stated);
  // Text can be longer in UTF-8.
  checkSize(name, bytes.length);
  const isMisnamed = kind === 'text' && claimsToBeImageOrPdf(name, stated);
  if (kind === 'image' || kind === 'pdf' || isMisnamed) {
    if (bytes.length === 0) throw invalid('is empty.');
    if (typeof data === 'string') throw invalid("is no text, so give its bytes: Buffer.from(data, 'base64').");
  }
  if (isMisnamed)
    throw invalid('holds text, such as the error page of a download. To send that text, rename the file.');
  if (kind === 'other' && !stated) throw unreadable(name);
  return { name, mediaType, kind, size: bytes.length, tokens: tokensOf(kind, bytes), bytes };
}

const unreadable = (name: string) =>
  new FileError(
    'invalid',
    `The file ${JSON.stringify(name)} is not a PNG, JPEG, GIF, WebP, PDF or text, so no model can read it. ` +
      'Convert it: save a workbook as CSV, a document as PDF, a photo as JPEG, or text as UTF-8.',
  );

/** The files of one input or message. Their sender expects the model to read them, so one that it cannot is refused. */
export function checkFiles(given: unknown = []): CheckedFile[] {
  if (!Array.isArray(given)) throw new FileError('invalid', 'Invalid files: expected a list of { name, data }.');
  checkCount(given.length);
  const files = given.map(checkFile);
  const other = files.find(({ kind }) => kind === 'other');
  if (other) throw unreadable(other.name);
  checkTotal(files);
  return files;
}
