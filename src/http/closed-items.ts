/** What people have closed through this handler. The inbox leaves it out, since its listing can be some seconds old. */
import { LRUCache } from 'lru-cache';

/** With `since`, because a run that was reset can ask again under the same id. */
interface Item {
  runId: string;
  id: string;
  since: string;
}

const REMEMBERED = { max: 10_000, ttl: 600_000 };

export class ClosedItems {
  /** The id and time of each, by run. */
  private readonly byRun = new LRUCache<string, Set<string>>(REMEMBERED);

  add({ runId, id, since }: Item): void {
    this.byRun.set(runId, (this.byRun.get(runId) ?? new Set<string>()).add(`${since} ${id}`));
  }

  has({ runId, id, since }: Item): boolean {
    return this.byRun.peek(runId)?.has(`${since} ${id}`) ?? false;
  }
}
