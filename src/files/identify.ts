/** What a file is. */
import type { FileKind, FileRef } from '../protocol';
import { decodeText, WINDOWS_1252 } from './encoding';

/** The formats that the providers have in common, by how their bytes start. */
const FORMATS: { mediaType: string; kind: FileKind; start: RegExp }[] = [
  { mediaType: 'image/png', kind: 'image', start: /^\x89PNG\r\n/ },
  { mediaType: 'image/jpeg', kind: 'image', start: /^\xff\xd8\xff/ },
  // Text can start with these letters too, but has no zero byte.
  { mediaType: 'image/gif', kind: 'image', start: /^GIF8[79]a.*\0/s },
  { mediaType: 'image/webp', kind: 'image', start: /^RIFF.{4}WEBP/s },
  { mediaType: 'application/pdf', kind: 'pdf', start: /^(\xef\xbb\xbf)?\s*%PDF-\d/ },
];
/** Readers of PDFs look this far for the header. */
const START_BYTES = 1_024;

/** What Russian or Japanese in its own code page looks like when it is read as Windows-1252. */
const OTHER_SCRIPT = /[^\p{ASCII}\s]{5}/u;

/** Undefined unless `start`, the first bytes of a file, are those of an image or a PDF. */
export const formatOf = (start: Buffer) =>
  FORMATS.find((each) => each.start.test(start.toString('latin1', 0, START_BYTES)));

/** The bytes count for more than the stated type, which most often comes from a file's name. Text becomes UTF-8. */
export function identify(bytes: Buffer, stated?: string): Pick<FileRef, 'mediaType' | 'kind'> & { bytes: Buffer } {
  const format = formatOf(bytes);
  if (format) return { mediaType: format.mediaType, kind: format.kind, bytes };
  // A PDF may have other bytes before its header.
  if (stated === 'application/pdf' && bytes.subarray(0, START_BYTES).includes('%PDF-'))
    return { mediaType: stated, kind: 'pdf', bytes };
  const decoded = decodeText(bytes);
  if (decoded && !(decoded.encoding === WINDOWS_1252 && OTHER_SCRIPT.test(decoded.text)))
    return { mediaType: stated ?? 'text/plain', kind: 'text', bytes: Buffer.from(decoded.text) };
  return { mediaType: stated ?? 'application/octet-stream', kind: 'other', bytes };
}

export const claimsToBeImageOrPdf = (name: string, stated?: string): boolean =>
  stated ? FORMATS.some(({ mediaType }) => mediaType === stated) : /\.(png|jpe?g|gif|webp|pdf)$/i.test(name);
