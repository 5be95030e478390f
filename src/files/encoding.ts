/** The one place that turns the bytes of a file into text, and back. */
import { isUtf8 } from 'node:buffer';

export const UTF8 = 'utf-8';
export const WINDOWS_1252 = 'windows-1252';
export type Encoding = typeof UTF8 | typeof WINDOWS_1252 | 'utf-16le' | 'utf-16be';

const BY_BYTE_ORDER_MARK: Record<string, Encoding> = { fffe: 'utf-16le', feff: 'utf-16be' };
/** Git looks as far for a zero to tell that a file is binary. */
const START_BYTES = 8_000;

// eslint-disable-next-line @typescript-eslint/no-require-imports -- not needed until there is a file
const iconv = () => require('iconv-lite') as typeof import('iconv-lite');

/** A byte order mark stays in the text, so that `encode` gives it back. */
export const decode = (bytes: Buffer, encoding: Encoding): string =>
  iconv().decode(bytes, encoding, { stripBOM: false });

export const encode = (text: string, encoding: Encoding): Buffer => iconv().encode(text, encoding);

/** Decodes a file piece by piece, without its byte order mark. */
export const decoderFor = (encoding: Encoding): { write(bytes: Buffer): string; end(): string | undefined } =>
  iconv().getDecoder(encoding);

/** Undefined for a binary file. Nothing is guessed from statistics, which read the "£3" of a short file as "Ł3". */
export function encodingOf(bytes: Buffer): Encoding | undefined {
  const encoding = BY_BYTE_ORDER_MARK[bytes.toString('hex', 0, 2)] ?? (isUtf8(bytes) ? UTF8 : WINDOWS_1252);
  return decode(bytes.subarray(0, START_BYTES), encoding).includes('\0') ? undefined : encoding;
}

export function decodeText(bytes: Buffer): { text: string; encoding: Encoding } | undefined {
  const encoding = encodingOf(bytes);
  return encoding && { text: decode(bytes, encoding), encoding };
}
