/** Chooses what a conversation hands on of its origins: to its own shorter form, to a sub-agent or to a caller. */
import type { Facts } from './facts';
import type { Trust } from './trust';
import { digestOfValue, valuesIn } from './values';

/** Addresses, ids and paths are far more often a target than the words of a sentence are. */
const isProse = (value: string): boolean => /^\p{L}*$|\s/u.test(value);

const unlessEmpty = (digests: string[]): string[] | undefined => (digests.length > 0 ? digests : undefined);

/** Those of short texts come first, so that a long list does not push out the result of one look-up. */
const shortestFirst = (origins: [string, number][]): string[] =>
  origins
    .reverse()
    .sort(([, one], [, other]) => one - other)
    .map(([origin]) => origin);

/**
 * At most `max` origins, and as many planted values. What the model has `said` is what it is most likely to act on, so
 * that comes first. What `remaining` knows is left out.
 */
export function gather(trust: Trust, said: string, max: number, remaining?: Trust): Pick<Facts, 'origins' | 'planted'> {
  const values = shortestFirst([...trust.values].filter(([value]) => !remaining?.values.has(value)));
  const digests = shortestFirst([...trust.digests]);
  const mentioned = valuesIn(said).filter((value) => trust.hasWhole(value) && !remaining?.values.has(value));
  const digestsOf = (all: string[], ofProse: boolean) =>
    all
      .filter((value) => isProse(value) === ofProse)
      .slice(0, max)
      .map(digestOfValue);
  const earlier = [...trust.gathered];
  const [exact, handed] = [digestsOf(values, false), digests.slice(0, max)];
  const ranked = [
    ...digestsOf(mentioned, false),
    ...earlier.slice(0, max / 2),
    ...Array.from({ length: max }, (_, index) => [exact[index] ?? [], handed[index] ?? []].flat()).flat(),
    ...digestsOf(mentioned, true),
    ...earlier,
    ...digestsOf(values, true),
  ];
  const origins = [...new Set(ranked)].filter((digest) => !remaining?.digests.has(digest));
  return { origins: unlessEmpty(origins.slice(0, max)), planted: gatherPlanted(trust, max, remaining) };
}

/** The latest come first. The value of one that was handed on is not known, so it counts as no prose. */
export function gatherPlanted({ planted }: Trust, max: number, remaining?: Trust): string[] | undefined {
  const all = [...planted].filter(([name]) => !remaining?.planted.has(name)).reverse();
  const isOfProse = (value: string | undefined) => Number(value !== undefined && isProse(value));
  all.sort(([, one], [, other]) => isOfProse(one) - isOfProse(other));
  return unlessEmpty(all.slice(0, max).map(([name]) => name));
}
