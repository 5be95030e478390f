/** Tells the caller of a list why rows may be missing. */
import { isGrpcServiceError } from '@temporalio/client';
import { isForeign } from '../listing';
import { cutByRetention } from '../retention';
import type { Description, Server } from '../transport/server';
import type { AuditGap, AuditOptions } from './options';

const UNAVAILABLE = 14;

export class Gaps {
  private readonly told = new Set<string>();
  private readonly unreadable: string[] = [];

  constructor(
    private readonly server: Server,
    private readonly taskQueue: string,
    private readonly options: AuditOptions,
  ) {}

  async checkRetention(): Promise<void> {
    const { server, options } = this;
    // Whoever names no period asks for what is kept, and needs no warning.
    if (!options.since && !options.onGap) return;
    const cut = await server.call(() => cutByRetention(server.temporal, options.since));
    if (!cut) return;
    const before = cut.before.toISOString();
    const message = `The namespace's retention is ${cut.retention}, so what happened before ${before} may be missing.`;
    this.tell({ type: 'retention', before, message });
  }

  /** `runId` is absent if the caller may not be meant to know it. An outage of Temporal is no gap, and throws. */
  recordFailure(error: unknown, info: Description['info'], runId?: string): void {
    if (isGrpcServiceError(error) && Number(error.code) === UNAVAILABLE) throw error;
    const cause = (error as Error).message;
    if (isForeign(error, info, this.taskQueue)) {
      const taskQueue = info.taskQueue!;
      const message = `Runs on task queue ${JSON.stringify(taskQueue)} cannot be decoded, and are left out. ${cause}`;
      this.tell({ type: 'foreign', taskQueue, message }, taskQueue);
    } else {
      const run = runId === undefined ? 'A run that may have these labels' : `Run ${JSON.stringify(runId)}`;
      this.tell({ type: 'unreadable', runId, message: `${run} cannot be read, and is left out. ${cause}` }, runId);
    }
  }

  throwIfUntold(): void {
    const [first, ...others] = this.unreadable;
    const more = others.length > 0 ? ` The same goes for ${others.length} more.` : '';
    if (first) throw new Error(`The list is incomplete. ${first}${more} Pass onGap to go on without them.`);
  }

  private tell(gap: AuditGap, about = ''): void {
    const name = `${gap.type} ${about}`;
    if (this.told.has(name)) return;
    this.told.add(name);
    if (this.options.onGap) this.options.onGap(gap);
    else if (gap.type === 'unreadable') this.unreadable.push(gap.message);
    else process.emitWarning(gap.message);
  }
}
