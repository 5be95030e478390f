/** What a file is, and roughly what it costs in a prompt. */
import { isUtf8 } from 'node:buffer';
import type { FileKind, FileRef } from '../protocol';
import { BYTES_PER_TOKEN } from '../text';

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

/** Providers scale a large image down to about this. */
const IMAGE_TOKENS = 1_600;
/** A page reaches a model as its text and as an image. */
const PAGE_TOKENS = 2_000;
const PAGE_BYTES = 100_000;

/** Undefined unless `start`, the first bytes of a file, are those of an image or a PDF. */
export const formatOf = (start: Buffer) =>
  FORMATS.find((each) => each.start.test(start.toString('latin1', 0, START_BYTES)));

/** The bytes count for more than the stated type, which most often comes from a file's name. */
export function identify(bytes: Buffer, stated?: string): Pick<FileRef, 'mediaType' | 'kind'> {
  const format = formatOf(bytes) ?? FORMATS.find(({ mediaType }) => mediaType === stated);
  if (format) return { mediaType: format.mediaType, kind: format.kind };
  if (isUtf8(bytes) && !bytes.includes(0)) return { mediaType: stated ?? 'text/plain', kind: 'text' };
  return { mediaType: stated ?? 'application/octet-stream', kind: 'other' };
}

/** The name counts too, since a browser on Windows gives a CSV file the type of an Excel workbook. */
export const claimsToBeText = (name: string, stated: string): boolean =>
  /^text\/|[/+-](json|xml|yaml)$/.test(stated) || /\.(csv|tsv|txt|md|log)$/i.test(name);

export const isNamedAsImageOrPdf = (name: string): boolean => /\.(png|jpe?g|gif|webp|pdf)$/i.test(name);

export function tokensOf(kind: FileKind, bytes: Buffer): number {
  switch (kind) {
    case 'image':
      return IMAGE_TOKENS;
    case 'pdf':
      return pagesOf(bytes) * PAGE_TOKENS;
    case 'text':
      return Math.ceil(bytes.length / BYTES_PER_TOKEN);
    case 'other':
      return 0;
  }
}

/** A PDF that compresses its list of pages is judged by its size. */
const pagesOf = (pdf: Buffer): number =>
  pdf.toString('latin1').match(/\/Type\s{0,2}\/Page\b/g)?.length ?? Math.ceil(pdf.length / PAGE_BYTES);
