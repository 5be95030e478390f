/**
 * Many runs at once, for the overview and for searches. Temporal allows a namespace few listings a second, so all who ask
 * the same within a few seconds share one. The caller still has to ask `authorize` about each run.
 */
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { type AgentClient, type ListOptions, type RunSummary, type RunTotals } from '../client';
import { canonical } from '../text';
import { ignoreMissing } from './errors';

export type CountedRun = RunSummary & { totals?: RunTotals };

export interface Listing {
  /** Newest first. */
  runs: CountedRun[];
  /** There were older ones. */
  partial: boolean;
  asOf: Date;
}

const MAX_RUNS = 10_000;
const PARALLEL_READS = 8;
const SHARED_MS = 10_000;
const WAITING_SHARED_MS = 3_000;
const REMEMBERED = { max: 20_000, ttl: 600_000 };

/** Those who ask meanwhile share the load. Its result is kept for `ttl` from when it came, and its failure is not kept. */
function shared<Value>(cache: LRUCache<string, Promise<Value>>, key: string, load: () => Promise<Value>, ttl?: number) {
  const known = cache.get(key);
  if (known) return known;
  const loading = load();
  cache.set(key, loading, { ttl: REMEMBERED.ttl });
  loading.then(
    () => cache.set(key, loading, { ttl }),
    () => cache.delete(key),
  );
  return loading;
}

/** What a run has spent stays the same for as long as this does, unless it is at work. */
const stageOf = ({ id, state, startedAt, endedAt, usage }: RunSummary) =>
  JSON.stringify([id, state, startedAt, endedAt, usage]);

export class RecentRuns {
  private readonly listings = new LRUCache<string, Promise<Listing>>({ max: 50, ttl: SHARED_MS, ttlAutopurge: true });
  private readonly waits = new LRUCache<string, Promise<RunSummary[]>>({
    max: 1,
    ttl: WAITING_SHARED_MS,
    ttlAutopurge: true,
  });
  private readonly limit = pLimit(PARALLEL_READS);
  private readonly totals = new LRUCache<string, Promise<RunTotals | undefined>>(REMEMBERED);
  private readonly parents = new LRUCache<string, Promise<boolean>>(REMEMBERED);

  list(client: AgentClient, options: ListOptions): Promise<Listing> {
    return shared(this.listings, canonical({ ...options, since: options.since?.getTime() }), async () => {
      const asOf = new Date();
      const runs: CountedRun[] = [];
      for await (const run of client.listWithTotals({ ...options, limit: MAX_RUNS + 1 })) runs.push(run);
      return { runs: runs.slice(0, MAX_RUNS), partial: runs.length > MAX_RUNS, asOf };
    });
  }

  /** The waiting runs of the whole namespace. */
  waiting(client: AgentClient): Promise<RunSummary[]> {
    return shared(this.waits, 'all', () => client.waiting());
  }

  /** After a deletion, so that no listing shows what is gone. */
  dropListings(): void {
    this.listings.clear();
  }

  /** Whether `totalsOf` has to read the run's history. */
  needsHistory(run: CountedRun): boolean {
    return !run.totals && !this.totals.has(stageOf(run));
  }

  async totalsOf(client: AgentClient, run: CountedRun): Promise<RunTotals | undefined> {
    const read = () => this.limit(() => client.get(run.id).totals()).catch(ignoreMissing);
    return run.totals ?? shared(this.totals, stageOf(run), read, run.state === 'running' ? SHARED_MS : undefined);
  }

  /** A run's parent may also be one of the user's own workflows. */
  async isSubAgent(client: AgentClient, { parentId }: RunSummary): Promise<boolean> {
    if (parentId === undefined) return false;
    const isRun = () => client.get(parentId).describe().catch(ignoreMissing).then(Boolean);
    return shared(this.parents, parentId, isRun);
  }
}
