import pLimit from 'p-limit';

const PARALLEL_CALLS = 8;

/** Maps over `items`, with few enough calls at a time to spare the server. */
export function inParallel<Item, Result>(items: Item[], work: (item: Item) => Promise<Result>): Promise<Result[]> {
  const limit = pLimit(PARALLEL_CALLS);
  return Promise.all(items.map((item) => limit(() => work(item))));
}
