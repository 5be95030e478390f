/**
 * Sizes, cuts and hashes. They are deterministic and need nothing outside the workflow sandbox.
 * Replay depends on the exact results of `clip`, `clipBytes` and `hash`, and on the length of `CUT`.
 */

const encoder = new TextEncoder();
const { imul } = Math;

/** For estimates. */
export const BYTES_PER_TOKEN = 4;

export const textBytes = (text: string): number => encoder.encode(text).length;

export const jsonBytes = (value: unknown): number => textBytes(JSON.stringify(value));

/** At most `length` UTF-16 units, and never half a character. */
export const clip = (text: string, length: number): string =>
  text.length <= length ? text : `${text.slice(0, Math.max(0, length - 1)).replace(/[\uD800-\uDBFF]$/, '')}…`;

/** The usual notice for `clipBytes`. */
export const CUT = '[Cut to fit.]';

/** The start of `text` within `maxBytes` of JSON, followed by `notice` if anything is missing. */
export function clipBytes(text: string, maxBytes: number, notice: string): string {
  let kept = text;
  for (let bytes; (bytes = jsonBytes(kept)) > maxBytes && kept.length > 1;) {
    kept = clip(kept, Math.floor((kept.length * maxBytes) / bytes));
  }
  return kept === text ? text : `${kept}\n${notice}`;
}

/** The start or the end of `text` that takes at most `maxBytes` as JSON, with no mark of the cut. */
export function sliceBytes(text: string, maxBytes: number, keep: 'start' | 'end' = 'start'): string {
  const bytes = jsonBytes(text);
  if (bytes <= maxBytes) return text.toWellFormed();
  const length = Math.floor((text.length * maxBytes) / bytes);
  return sliceBytes(keep === 'start' ? text.slice(0, length) : text.slice(text.length - length), maxBytes, keep);
}

export const asText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));

/** JSON with sorted keys, so that equal values give equal text. */
export const canonical = (value: unknown): string =>
  JSON.stringify(value, (_, each: unknown) =>
    isObject(each) ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each,
  );

/** Whether a person would see nothing of it. */
export const isBlank = (text: string): boolean => !/[^\s\p{Default_Ignorable_Code_Point}]/u.test(text);

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export const MAX_DEPTH = 100;

/** Check this before other work on a signal: running out of stack would fail the workflow task. */
export const isDeeper = (value: unknown, levels = MAX_DEPTH): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (levels === 0 || Object.values(value).some((each) => isDeeper(each, levels - 1)));

/** Whether it can be part of a workflow id, on a server that takes 1,000 bytes. New ids are held to `MAX_ID_BYTES`. */
export const isId = (value: unknown): value is string =>
  typeof value === 'string' && value !== '' && textBytes(value) <= 900;

/** 64 bits that tell texts apart. It is no defence against crafted collisions. */
export function hash(text: string): string {
  let low = 0x811c9dc5;
  let high = text.length;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    low = imul(low ^ unit, 0x01000193);
    high = imul(high + unit, 0x9e3779b1);
    high ^= high >>> 15;
  }
  return `${(low >>> 0).toString(36)}.${(high >>> 0).toString(36)}`;
}

/** The Temporal UI reads summaries and details as Markdown. In a one-line code span, text stays text. */
export const codeSpan = (text: string): string =>
  `\`${String(text)
    .replaceAll('`', "'")
    .replace(/[\p{Cc}\p{Cf}\u2028\u2029]+/gu, ' ')}\``;

/** The same for text of several lines. No text can end a block that is made by indenting. */
export const codeBlock = (text: string): string =>
  text
    .split(/\r\n?|\n/)
    .map((line) => `    ${line.replace(/[^\P{Cc}\t]|[\p{Cf}\u2028\u2029]/gu, ' ')}`)
    .join('\n');

/** Control, bidi and zero-width characters. Joiners stay where emoji and scripts such as Persian need them. */
const UNSEEN = /(?![\n\t]|(?<=\P{ASCII})[\u200c\u200d])[\p{Cc}\p{Cf}\u2028\u2029]/gu;

const escape = (text: string) =>
  text.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/**
 * Makes text safe for a terminal, a pipe or a log. It escapes as JSON does, so that JSON which has passed through here
 * still parses to the same value.
 */
export const inert = (text: string): string => text.replaceAll('\r\n', '\n').replace(UNSEEN, escape);
