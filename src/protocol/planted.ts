/** Names the values that the model may have stored with a tool. A list of them that overflows covers more, never less. */
import { hash } from '../text';

/** Stands for every value. */
export const ANY_VALUE = '*';
/** Stands for all prose, and starts the name of each such value. */
const PROSE = '~';

/** Addresses, ids and paths are far more often a target than the words of a sentence are. */
export const isProse = (value: string): boolean => /^\p{L}*$|\s/u.test(value);

export const plantedName = (value: string): string => (isProse(value) ? PROSE : '') + hash(value.toLowerCase());

export const isPlanted = (names: ReadonlySet<string>, value: string): boolean =>
  names.size > 0 && (names.has(ANY_VALUE) || (names.has(PROSE) && isProse(value)) || names.has(plantedName(value)));

/** At most `max` names that cover all of these. Prose gives way first, so a long mail leaves addresses and ids alone. */
export function plantedWithin(names: Iterable<string>, max: number): string[] | undefined {
  const all = [...new Set(names)];
  if (all.length === 0) return undefined;
  if (all.includes(ANY_VALUE)) return [ANY_VALUE];
  if (all.length <= max && !all.includes(PROSE)) return all;
  const exact = all.filter((name) => !name.startsWith(PROSE));
  return exact.length < max ? [PROSE, ...exact] : [ANY_VALUE];
}
