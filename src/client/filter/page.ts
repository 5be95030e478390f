/** A page begins after a place in the order, so it does not matter what has come or gone since the page before it. */
import { z } from 'zod';

export interface PageOptions<Last> {
  /** At most this many. */
  limit?: number;
  /** The last item of the page before. */
  after?: Last;
}

export const pageOptions = <Last extends z.ZodRawShape>(last: Last) => ({
  limit: z.int().positive().optional(),
  after: z.object({ id: z.string(), ...last }).optional(),
});

/** Oldest first. The id decides between two of the same millisecond. */
export const byTime =
  <Item extends { id: string }>(timeOf: (item: Item) => Date | string) =>
  (a: Item, b: Item): number =>
    new Date(timeOf(a)).getTime() - new Date(timeOf(b)).getTime() || (a.id < b.id ? -1 : Number(a.id > b.id));

export const pageOf = <Last, Item extends Last>(
  items: Item[],
  order: (a: Last, b: Last) => number,
  { limit, after }: PageOptions<Last>,
): Item[] =>
  items
    .filter((item) => !after || order(after, item) < 0)
    .sort(order)
    .slice(0, limit);
