/**
 * Splits a text into whole values, such as addresses, ids and paths. It is deterministic, and takes linear time.
 * `protocol/index.ts` leaves it out, so that a client does not load the hash.
 */
import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';

/** A longer string in quotes is prose, and only its words are values. */
const MAX_QUOTED_LENGTH = 200;
/** How deep JSON may lie within the strings of other JSON. */
const MAX_NESTING = 3;

const IBAN = /[A-Z]{2}\d{2}(?: [A-Z\d]{4}){2,7}(?: \d[A-Z\d]{0,2})?/;
const PHONE = /\+\d{1,4}(?: \(?\d[\d)-]{0,12}){1,6}/;
const ENDS_HERE = /(?=[.:!?'’*)]{0,4}(?:$|[\s"<>`“”,;|\]}]))/;

/** The first kind that fits is taken. */
const PIECE = new RegExp(
  [
    /"(?<quoted>(?:[^"\\\n]|\\.)*)"?/.source,
    /\[(?<numbers>[\d,. -]+)\]/.source,
    `(?<grouped>${IBAN.source}|${PHONE.source})${ENDS_HERE.source}`,
    /(?<url>[a-zA-Z][a-zA-Z\d+]{0,20}:\/\/[^\s"<>`“”]+)/.source,
    // A comma between digits is part of a number.
    /(?:[^\s"<>`“”„«»()[\]{},;|]|(?<=\d),(?=\d))+/.source,
  ].join('|'),
  'g',
);

const IS_GROUPED = new RegExp(`^(?:${IBAN.source}|${PHONE.source})$`);
const IS_EMAIL = /^[\w.+'-]+@[a-zA-Z\d.-]+$/;
/** What `#42`, `id=42` and `mailto:bob@x.com` put before their value. */
const LABEL = /^(?:#|mailto:|tel:|[a-zA-Z_]+=)(?=.)/;
const HOST = /^https?:\/\/([a-z\d.-]+(?::\d+)?)(?:[/?#]|$)/;

/** Spellings that surely name the same thing: an email address in any case, an IBAN or phone number without spaces. */
export function normalized(value: string): string {
  if (IS_EMAIL.test(value)) return value.toLowerCase();
  return IS_GROUPED.test(value) ? value.replaceAll(' ', '') : value;
}

/** An outsider may know a trusted value, so this has to hold against a crafted collision. */
export const digestOfValue = (value: string): string => bytesToHex(sha256(normalized(value)).subarray(0, 8));

/** Takes off the punctuation of the sentence around a word. */
function trimmed(word: string): string {
  let [start, end] = [0, word.length];
  while (start < end && `'‘*:`.includes(word[start]!)) start++;
  while (end > start && `.,;:!?'’*)]}`.includes(word[end - 1]!)) end--;
  return word.slice(start, end);
}

function unescaped(quoted: string): string {
  try {
    return JSON.parse(`"${quoted}"`) as string;
  } catch {
    return quoted;
  }
}

export interface Split {
  /** In the order of the text. */
  words: string[];
  /** Other whole values: a string in quotes, a word without its label, the host of a URL. */
  others: string[];
}

export function split(text: string, into: Split = { words: [], others: [] }, depth = 0): Split {
  for (const { 0: piece, groups } of text.matchAll(PIECE)) {
    const { quoted, numbers, url } = groups!;
    if (quoted !== undefined) {
      const inner = unescaped(quoted);
      if (inner && inner.length <= MAX_QUOTED_LENGTH && !inner.endsWith('…')) into.others.push(inner);
      if (depth < MAX_NESTING) split(inner, into, depth + 1);
      continue;
    }
    for (const word of numbers?.split(/[, ]+/) ?? [trimmed(piece)]) {
      // `clip` ends a text with an ellipsis, so the word before it may be only the start of a value.
      if (!word || word.endsWith('…')) continue;
      into.words.push(word);
      const other = url ? HOST.exec(word)?.[1] : word.replace(LABEL, '');
      if (other && other !== word) into.others.push(other);
    }
  }
  return into;
}

/** Each whole value of a text, once and normalized. */
export function valuesIn(text: string): string[] {
  const { words, others } = split(text);
  return [...new Set([...words, ...others].map(normalized))];
}
