/**
 * Lists only the terminated runs that nobody has checked yet. Clients share their progress in a bookmark, so a new client
 * does not read them all again.
 */
import { z } from 'zod';
import { WORKFLOWS } from '../../protocol';
import { leaveBookmark, readBookmark } from '../bookmarks';
import { candidates } from '../filter/query';
import { countOf, type Pace } from '../filter/requests';
import { closedAt } from '../listing';
import type { Description, Server } from '../transport/server';

type Info = Description['info'];

const TERMINATED = `WorkflowType = '${WORKFLOWS.run}' AND ExecutionStatus IN ('Terminated', 'TimedOut')`;
/** How long after its end a run may still enter the listing. */
const MAX_LAG_MS = 3_600_000;
/** So many ids keep the bookmark under the 2 KB at which Temporal warns of a memo. */
const MAX_OPEN = 40;
/** Fewer runs than this are not worth a bookmark. */
const RUNS_PER_BOOKMARK = 20;

const progress = z.object({
  /** Every execution that ended before this time has been checked. */
  until: z.int(),
  /** The exceptions, which have something to file or could not be read. */
  open: z.array(z.guid()).max(MAX_OPEN),
  /** The listing had `count` that ended between `from` and `until`. Another number means that it got one late. */
  from: z.int(),
  count: z.int(),
});

type Progress = z.output<typeof progress>;

const START: Progress = { until: 0, open: [], from: 0, count: 0 };

const quoted = (time: number): string => `'${new Date(time).toISOString()}'`;

export class UncheckedRuns {
  private progress?: Progress;
  /** The runs that this client has passed since it left a bookmark. */
  private unsaved = 0;

  constructor(private readonly server: Server) {}

  /** `check` gets the executions, and returns those that have to be checked again. */
  async visit(check: (unchecked: Info[]) => Promise<Info[]>, pace?: Pace): Promise<void> {
    const { server } = this;
    const horizon = Date.now() - MAX_LAG_MS;
    const stored = this.progress ?? progress.safeParse((await readBookmark(server, 'terminated-runs'))?.value).data;
    const before = await this.confirmed(stored ?? START, pace);

    const exceptions = before.open.map((id) => ` OR RunId = '${id}'`).join('');
    const query = before.until ? `${TERMINATED} AND (CloseTime >= ${quoted(before.until)}${exceptions})` : TERMINATED;
    const byId = new Map<string, Info>();
    for await (const info of candidates(server, query, {}, pace)) byId.set(info.execution!.runId!, info);
    const listed = [...byId.values()];
    const after = advanced(before, listed, await check(listed), horizon);

    this.progress = after;
    this.unsaved += countBetween(listed, before.until, after.until);
    if (this.unsaved < RUNS_PER_BOOKMARK) return;
    this.unsaved = 0;
    // It only spares other clients work, and this one may have no right to start a workflow.
    await leaveBookmark(server, 'terminated-runs', after).catch(() => {});
  }

  /** Goes back to `from` if the listing has changed behind `until`. */
  private async confirmed(known: Progress, pace?: Pace): Promise<Progress> {
    const { from, until, count } = known;
    if (from === until) return known;
    const query = `${TERMINATED} AND CloseTime >= ${quoted(from)} AND CloseTime < ${quoted(until)}`;
    return (await countOf(this.server, query, pace)) === count ? known : { ...known, until: from, count: 0 };
  }
}

function advanced(before: Progress, listed: Info[], stillOpen: Info[], horizon: number): Progress {
  const open = [...stillOpen].sort((a, b) => closedAt(a) - closedAt(b));
  const afterNewest = listed.reduce((time, info) => Math.max(time, closedAt(info) + 1), before.until);
  const firstWithoutRoom = open[MAX_OPEN];
  const until = firstWithoutRoom ? closedAt(firstWithoutRoom) : afterNewest;
  // What ended before the horizon can no longer arrive late, and need not be counted.
  const counted = before.until <= horizon ? { from: Math.min(horizon, until), count: 0 } : before;
  return {
    until,
    open: open.filter((info) => closedAt(info) < until).map(({ execution }) => execution!.runId!),
    from: counted.from,
    count: counted.count + countBetween(listed, Math.max(counted.from, before.until), until),
  };
}

const countBetween = (listed: Info[], from: number, until: number): number =>
  listed.filter((info) => closedAt(info) >= from && closedAt(info) < until).length;
