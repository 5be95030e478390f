/** The filters and pages that all listings take. */
import { z } from 'zod';
import type { RunFilter } from '../client';
import type { Access } from './access';
import type { CountedPage } from './types';

export const threadName = z.string().regex(/^[^\p{C}]{1,160}$/u, 'expected 1 to 160 printable characters');

const label = z.string().regex(/^[^=]+=./, 'expected name=value');
const nameAndValue = (pair: string) => [pair.slice(0, pair.indexOf('=')), pair.slice(pair.indexOf('=') + 1)] as const;

export const filterQuery = {
  agent: z.string().min(1).optional(),
  label: z
    .union([label, z.array(label)], 'expected name=value')
    .transform((given) => [given].flat().map(nameAndValue))
    .refine((pairs) => new Map(pairs).size === pairs.length, 'a name is given twice')
    .transform((pairs) => Object.fromEntries(pairs))
    .optional()
    .describe('name=value. It may be repeated.'),
  thread: threadName.optional().describe("One of the user's own threads."),
};

/** Undefined when the query asks for labels outside the user's, so that nothing matches. */
export function filterOf(access: Access, query: z.output<z.ZodObject<typeof filterQuery>>): RunFilter | undefined {
  const labels = access.within(query.label);
  return labels && { labels, agent: query.agent, thread: query.thread && access.thread(query.thread) };
}

/** A place in a listing's order. */
interface Place {
  since: string;
  id: string;
}

export const toCursor = ({ since, id }: Place): string => Buffer.from(`${since} ${id}`).toString('base64url');

function fromCursor(cursor: string): Place {
  const [since = '', ...id] = Buffer.from(cursor, 'base64url').toString().split(' ');
  return { since, id: id.join(' ') };
}

/** Reads what `toCursor` has made. */
export const place = (expected: string) =>
  z
    .string()
    .transform(fromCursor)
    .refine(({ since }) => z.iso.datetime().safeParse(since).success, `expected ${expected}`);

export const MAX_PAGE = 1_000;

export const pageQuery = {
  limit: z.coerce.number().int().min(1).max(MAX_PAGE).default(50),
  after: place('the `next` of a page').optional().describe('The `next` of the page before.'),
};

export const oldestFirst = (a: Place, b: Place): number =>
  Date.parse(a.since) - Date.parse(b.since) || (a.id < b.id ? -1 : Number(a.id > b.id));

/** `all` is sorted, oldest first. */
export function pageOf<Item extends Place>(
  all: Item[],
  { limit, after }: { limit: number; after?: Place },
): CountedPage<Item> {
  const rest = after ? all.filter((item) => oldestFirst(after, item) < 0) : all;
  const next = rest.length > limit ? toCursor(rest[limit - 1]!) : undefined;
  return { items: rest.slice(0, limit), total: all.length, next };
}
