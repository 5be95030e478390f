/** Sums over the runs that a user may read. As in `holdfast report`, each run counts by itself, and so does a sub-agent. */
import pLimit from 'p-limit';
import { z } from 'zod';
import type { RunSummary } from '../../client';
import { subjectOf } from '../access';
import { type Call, route } from '../route';
import * as schemas from '../schemas';
import type { Budgets, Overview, ToolFailures } from '../types';

const MAX = { times: 100, histories: 500 };
const PARALLEL_READS = 8;
const MS = { hour: 3_600_000, day: 86_400_000 };

const period = z
  .strictObject({
    since: z.iso
      .datetime({ offset: true })
      .optional()
      .describe('When the first hour or day begins. Default: 24 hours ago.'),
    per: z.enum(['hour', 'day']).default('hour'),
  })
  .transform(({ since = new Date(Date.now() - MS.day).toISOString(), per }) => ({ since, per }))
  .refine(({ since, per }) => Date.now() - Date.parse(since) < MAX.times * MS[per], {
    path: ['since'],
    error: `expected at most ${MAX.times} hours or days ago`,
  });

type Period = z.output<typeof period>;

/** One row for each hour or day up to now, and the row that a run began in. */
function timeline<Row>({ since, per }: Period, empty: () => Row) {
  const indexOf = (time: number) => Math.max(0, Math.floor((time - Date.parse(since)) / MS[per]));
  const rows = Array.from({ length: indexOf(Date.now()) + 1 }, (_, index) => ({
    from: new Date(Date.parse(since) + index * MS[per]).toISOString(),
    ...empty(),
  }));
  return { rows, rowOf: (run: RunSummary) => rows[indexOf(run.startedAt.getTime())] ?? rows.at(-1)! };
}

/** The runs of the period, each with what it has done by itself. `partial`: some runs, or their totals, are left out. */
async function runsOf({ client, access, recent, query }: Call<string, Period>) {
  const listing = await recent.list(client, { labels: access.within(), since: new Date(query.since) });
  const readable = await access.readable(listing.runs, subjectOf);
  const unread = new Set(readable.filter((run) => recent.needsHistory(run)).slice(MAX.histories));
  const runs = await Promise.all(
    readable.map(async (run) => ({ ...run, totals: unread.has(run) ? undefined : await recent.totalsOf(client, run) })),
  );
  return { runs, partial: listing.partial || unread.size > 0, asOf: listing.asOf.toISOString() };
}

const overview = route({
  method: 'get',
  path: '/overview',
  summary: 'Endings and cost, by the hour or day in which each run began',
  action: 'read',
  query: period,
  response: schemas.overview,
  async handle(call): Promise<Overview> {
    const { runs, partial, asOf } = await runsOf(call);
    const empty = () => ({ completed: 0, stopped: 0, failed: 0, cancelled: 0, open: 0, costUsd: 0 });
    const { rows, rowOf } = timeline(call.query, empty);
    let unpriced = false;
    for (const run of runs) {
      const { state, totals } = run;
      const row = rowOf(run);
      row[state === 'queued' || state === 'running' || state === 'waiting' ? 'open' : state]++;
      for (const { costUsd, unpricedCalls } of totals?.models ?? []) {
        row.costUsd += costUsd;
        unpriced ||= unpricedCalls > 0;
      }
    }
    return { times: rows, unpriced, partial, asOf };
  },
});

/** A call that a person rejected, or that was never run, says nothing about its tool. */
const NO_FAULT_OF_THE_TOOL = ['rejected', 'not_run'];

const failures = route({
  method: 'get',
  path: '/overview/failures',
  summary: 'Tool calls that failed or have an unknown outcome, by the hour or day in which each run began',
  action: 'read',
  query: period,
  response: schemas.toolFailures,
  async handle(call): Promise<ToolFailures> {
    const { runs, partial } = await runsOf(call);
    const { rows, rowOf } = timeline(call.query, () => ({ failed: 0, unknown: 0 }));
    const byTool = new Map<string, number>();
    for (const run of runs) {
      for (const { tool, kind, calls } of run.totals?.toolFailures ?? []) {
        if (NO_FAULT_OF_THE_TOOL.includes(kind)) continue;
        rowOf(run)[kind === 'unknown_outcome' ? 'unknown' : 'failed'] += calls;
        byTool.set(tool, (byTool.get(tool) ?? 0) + calls);
      }
    }
    return { times: rows, tools: commonestFirst(byTool).map(([tool, calls]) => ({ tool, calls })), partial };
  },
});

const commonestFirst = (counts: Map<string, number>) => [...counts].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1));

const budgets = route({
  method: 'get',
  path: '/overview/budgets',
  summary: "What is used of the user's budgets",
  action: 'read',
  query: z.strictObject({ by: z.string().regex(/\S/).max(500).optional().describe('Only the budgets of this name.') }),
  response: schemas.budgets,
  async handle({ client, access, query }): Promise<Budgets> {
    // A budget has no labels. So a user who is bound by labels sees only those that `authenticate` names.
    const { budgets: own, labels } = access.user;
    const seesAny = !own && labels === 'all';
    const names = query.by === undefined ? (own ?? []) : seesAny || own?.includes(query.by) ? [query.by] : [];
    const limit = pLimit(PARALLEL_READS);
    const read = async (by: string) => (await client.budgets(by)).map((budget) => ({ by, ...budget }));
    return { items: (await Promise.all(names.map((by) => limit(read, by)))).flat(), seesAny };
  },
});

export const overviewRoutes = [overview, failures, budgets];
