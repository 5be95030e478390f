/** Ranks tools by the words of their names, descriptions and fields. */
import type { ToolSpec } from '../protocol';
import { isObject } from '../text';

export type Catalog = { values(): Iterable<ToolSpec> };

// eslint-disable-next-line @typescript-eslint/no-require-imports -- not needed until a model searches
const loadMiniSearch = () => require('minisearch') as typeof import('minisearch').default;

/** They are in nearly every description, so a query that has one would match every tool. */
const FILLERS = new Set('a an and are as at be by for from i in is it of on or that the this to with'.split(' '));

/** `getPDFLink` gives get, pdf and link, and also itself, so that "github" finds `GitHub`. */
function wordsOf(text: string): string[] {
  const wholes = text.replace(/\p{Ideographic}/gu, ' $& ').match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return wholes
    .flatMap((whole) => [
      ...new Set([whole, ...whole.split(/(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/u)]),
    ])
    .map((word) => word.toLowerCase())
    .filter((word) => !FILLERS.has(word));
}

const singular = (word: string): string => word.replace(/(?<=..)ies$/, 'y').replace(/(?<=..[^s])s$/, '');

/** The names, descriptions and choices of a schema's fields, at any depth. */
function fieldTexts(schema: unknown): string[] {
  if (Array.isArray(schema)) return schema.flatMap(fieldTexts);
  if (!isObject(schema)) return [];
  const { properties, description, enum: choices } = schema;
  const own = [isObject(properties) ? Object.keys(properties) : [], description, choices].flat();
  return [...own.filter((each) => typeof each === 'string'), ...Object.values(schema).flatMap(fieldTexts)];
}

function indexOf(tools: Iterable<ToolSpec>) {
  const MiniSearch = loadMiniSearch();
  const index = new MiniSearch({
    idField: 'name',
    fields: ['name', 'description', 'fields'],
    tokenize: wordsOf,
    processTerm: singular,
  });
  for (const { name, description, parameters } of tools)
    index.add({ name, description, fields: fieldTexts(parameters).join(' ') });
  return index;
}

/** Indexing thousands of tools holds up a worker for most of a second, so it happens once for each agent. */
const indexes = new WeakMap<Catalog, ReturnType<typeof indexOf>>();

/**
 * The names of those of `tools` that match, best first. A tool that the query names exactly comes before the others.
 * `catalog` holds at least these tools, and never changes.
 */
export function searchTools(tools: ToolSpec[], query: string, catalog: Catalog = tools): string[] {
  if (!indexes.has(catalog)) indexes.set(catalog, indexOf(catalog.values()));
  const wanted = new Set(tools.map(({ name }) => name));
  const ranked = indexes.get(catalog)!.search(query, {
    boost: { name: 3, fields: 0.5 },
    prefix: (word) => word.length >= 3,
    fuzzy: (word) => word.length >= 5 && 0.2,
  });
  const names = ranked.map(({ id }) => id as string).filter((name) => wanted.has(name));
  const spelled = new Set([query.trim(), ...(query.match(/[\w-]+/g) ?? []).filter((word) => wordsOf(word).length > 1)]);
  const named = tools.map(({ name }) => name).filter((name) => spelled.has(name));
  return [...new Set([...named, ...names])];
}

/** The words of these tools' names, the most frequent first. */
export function commonWords(tools: ToolSpec[]): string[] {
  const counts = new Map<string, number>();
  for (const word of tools.flatMap(({ name }) => wordsOf(name)))
    if (/\p{L}/u.test(word)) counts.set(word, (counts.get(word) ?? 0) + 1);
  return [...counts].sort(([, one], [, other]) => other - one).map(([word]) => word);
}
