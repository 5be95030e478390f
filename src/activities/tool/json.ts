/** Reads JSON as models write it, in linear time. Nothing that was cut off is completed. */
import { isNumeral, losesDigits } from '../../numbers';
import type { Json } from '../../protocol';

const MAX_DEPTH = 64;
const FENCE = '```';
/** A string or a number. The closing quote is optional, or each quote inside an open string would start a new scan. */
const TOKEN = /"[^"\\]*(?:\\[^][^"\\]*)*"?|-?\d[\d.e+-]*/gi;

export const tooDeep = (value: unknown, depth = 0): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (depth === MAX_DEPTH || Object.values(value).some((each) => tooDeep(each, depth + 1)));

/** The inside of a text that is one code fence, and otherwise the text. */
export function unfenced(text: string): string {
  const whole = text.trim();
  if (!whole.startsWith(FENCE) || !whole.endsWith(FENCE)) return whole;
  return whole.slice(FENCE.length, -FENCE.length).replace(/^[a-z_]*/i, '');
}

const escapeControls = (string: string): string =>
  string.replace(/\\[^]|\p{Cc}/gu, (found) => (found.length > 1 ? found : JSON.stringify(found).slice(1, -1)));

const mend = (token: string): string =>
  token.startsWith('"') ? escapeControls(token) : losesDigits(token) ? `"${token}"` : token;

/** The numbers of a JSON text, as they are written. */
export const numeralsIn = (text: string): string[] => (text.match(TOKEN) ?? []).filter(isNumeral);

/** Undefined unless the text, fenced or not, is whole JSON. A number that would lose digits becomes a string. */
export function parseJson(text: string): Json | undefined {
  try {
    const value = JSON.parse(unfenced(text).replace(TOKEN, mend)) as Json;
    return tooDeep(value) ? undefined : value;
  } catch {
    return undefined;
  }
}
