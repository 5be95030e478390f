/** Tells whether a value in a tool's result may only repeat the arguments that the model gave the tool. */
import type { Json } from './json';
import { split } from './values';

/** A value that shares this many letters and digits in a row with an argument may be made from it. */
const SHARED_LENGTH = 8;
/** A shorter argument counts only where it stands alone, since it is within most values by chance. */
const MIN_INNER_LENGTH = 3;

const folded = (text: string): string =>
  text
    .replace(/%([0-7][\da-f])/gi, (_, code: string) => String.fromCharCode(parseInt(code, 16)))
    .normalize('NFKD')
    .replace(/[\p{M}\p{Cf}]/gu, '')
    .toLowerCase();

/** The runs of letters and digits. */
const partsOf = (text: string): string[] => folded(text).match(/[\p{L}\p{N}]+/gu) ?? [];

/** The strings and numbers of a JSON value. With `withKeys`, also the names of its fields. */
export function leavesOf(json: Json | undefined, withKeys = false): string[] {
  if (typeof json === 'string' || typeof json === 'number') return [String(json)];
  if (typeof json !== 'object' || json === null) return [];
  const keys = withKeys && !Array.isArray(json) ? Object.keys(json) : [];
  return [...keys, ...Object.values(json).flatMap((each) => leavesOf(each, withKeys))];
}

function* slices(text: string, length: number): Generator<string> {
  for (let start = 0; start + length <= text.length; start++) yield text.slice(start, start + length);
}

/**
 * A value is an echo if all of its parts are in the arguments, or if it holds any piece of an argument that `isSuspect`.
 * So a directory that is asked for a trusted "bob" can vouch for bob@example.com.
 */
export function echoesOf(args: Json, isSuspect: (argument: string) => boolean): (value: string) => boolean {
  const parts = new Set(leavesOf(args, true).flatMap(partsOf));
  const pieces = new Set<string>();
  const leaves = leavesOf(args);
  parts.add(leaves.flatMap(partsOf).join(''));
  for (const leaf of leaves) {
    const words = [leaf, ...split(leaf).words];
    for (const word of words) parts.add(partsOf(word).join(''));
    for (const word of isSuspect(leaf) ? words.filter(isSuspect) : []) {
      const joined = partsOf(word).join('');
      for (const piece of slices(joined, Math.min(joined.length, SHARED_LENGTH))) pieces.add(piece);
    }
  }
  return (value) => {
    const own = partsOf(value);
    const joined = own.join('');
    if (parts.has(joined) || own.every((part) => parts.has(part)) || own.some((part) => pieces.has(part))) return true;
    for (let length = MIN_INNER_LENGTH; length <= SHARED_LENGTH && pieces.size > 0; length++)
      for (const piece of slices(joined, length)) if (pieces.has(piece)) return true;
    return false;
  };
}
