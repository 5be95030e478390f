/** Chooses what a conversation hands on of its origins: to its own shorter form, to a sub-agent or to a caller. */
import { isProse } from './planted';
import type { Trust } from './trust';
import { digestOfValue, valuesIn } from './values';

const MAX_SAID_CHARS = 50_000;

/** Those of short texts come first, so that a long list does not push out the result of one look-up. */
const shortestFirst = (origins: [string, number][]): string[] =>
  origins
    .reverse()
    .sort(([, one], [, other]) => one - other)
    .map(([origin]) => origin);

/**
 * At most `max` origins. What the model has `said` is what it is most likely to act on, so
 * that comes first. What `remaining` knows is left out.
 */
export function gather(trust: Trust, said: string, max: number, remaining?: Trust): string[] | undefined {
  const values = shortestFirst([...trust.values].filter(([value]) => !remaining?.values.has(value)));
  const digests = shortestFirst([...trust.digests]);
  const mentioned = valuesIn(said.slice(0, MAX_SAID_CHARS)).filter(
    (value) => trust.hasWhole(value) && !remaining?.values.has(value),
  );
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
  return origins.length > 0 ? origins.slice(0, max) : undefined;
}
