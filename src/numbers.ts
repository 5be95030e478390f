/** Past 2^53 a JavaScript number cannot hold every integer, so parsing turns an id into its neighbour. */

const NUMERAL = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;
/** A number keeps this many significant digits at any size. */
const KEPT_DIGITS = 15;

/** Whether `text` is a number as JSON writes it. */
export const isNumeral = (text: string): boolean => NUMERAL.test(text);

export const isPastSafe = (value: number): boolean => Math.abs(value) > Number.MAX_SAFE_INTEGER;

/** Whether `text` is a numeral past 2^53 with more digits than a number keeps. A round one, such as 6.02e23, is not. */
export function losesDigits(text: string): boolean {
  const value = Number(text);
  if (!isPastSafe(value) || !isNumeral(text)) return false;
  const [significant = ''] = /[1-9](\d*[1-9])?/.exec(text.replace('.', '')) ?? [];
  return significant.length > KEPT_DIGITS || !Number.isFinite(value);
}

/** Each string, number and other simple value inside `value`. */
export function leavesOf(value: unknown): unknown[] {
  const all = new Set([value]);
  for (const each of all) if (typeof each === 'object' && each) for (const inner of Object.values(each)) all.add(inner);
  return [...all].filter((each) => typeof each !== 'object');
}

export const numbersIn = (value: unknown): number[] => leavesOf(value).filter((each) => typeof each === 'number');

export const LARGE_INTEGER = 'an integer past 2^53 loses digits as a number, so write it in quotes';
