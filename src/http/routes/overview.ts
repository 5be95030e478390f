/** Sums over the runs that a user may read. Each route reads a bounded number of them, and says when it left some out. */
import pLimit from 'p-limit';
import { z } from 'zod';
import { RunNotFoundError, type RunSummary, type RunTotals } from '../../client';
import { subjectOf } from '../access';
import { type Call, route } from '../route';
import * as schemas from '../schemas';
import type { Budgets, Overview, ToolFailures } from '../types';

const MAX = { times: 100, listed: 10_000, histories: 500, runsForBudgets: 200, budgets: 20 };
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

/** With sub-agents. `callersOf` gives a run's callers among these runs, nearest first. */
async function newestRuns({ client, access }: Pick<Call, 'client' | 'access'>, max: number, since?: string) {
  const found = new Map<string, RunSummary>();
  let partial = false;
  for await (const run of client.list({ labels: access.within(), since: since ? new Date(since) : undefined })) {
    if (!(await access.may('read', subjectOf(run)))) continue;
    partial = found.size === max;
    if (partial) break;
    found.set(run.id, run);
  }
  function callersOf({ parentId }: RunSummary): RunSummary[] {
    const callers = new Set<RunSummary>();
    // Ids can be used again, so two runs can name each other.
    for (let each = found.get(parentId ?? ''); each && !callers.has(each); each = found.get(each.parentId ?? ''))
      callers.add(each);
    return [...callers];
  }
  const runs = [...found.values()];
  const topmost = runs.filter((run) => callersOf(run).length === 0);
  return { runs, topmost, callersOf, topmostOf: (run: RunSummary) => callersOf(run).at(-1) ?? run, partial };
}

async function forEachTotals(
  { client, request }: Pick<Call, 'client' | 'request'>,
  runs: RunSummary[],
  count: (run: RunSummary, totals: RunTotals) => void,
): Promise<void> {
  const limit = pLimit(PARALLEL_READS);
  async function read(run: RunSummary) {
    try {
      if (!request.signal.aborted) count(run, await client.get(run.id).totals());
    } catch (error) {
      // Retention may remove a run after it was listed.
      if (!(error instanceof RunNotFoundError)) throw error;
    }
  }
  await Promise.all(runs.map((run) => limit(read, run)));
}

const overview = route({
  method: 'get',
  path: '/overview',
  summary: 'Endings and cost, by the hour or day in which each run began',
  action: 'read',
  query: period,
  response: schemas.overview,
  async handle(call): Promise<Overview> {
    const { runs, topmost, callersOf, topmostOf, partial } = await newestRuns(call, MAX.listed, call.query.since);
    const empty = () => ({ completed: 0, stopped: 0, failed: 0, cancelled: 0, open: 0, costUsd: 0 });
    const { rows, rowOf } = timeline(call.query, empty);
    for (const run of topmost) {
      const { state } = run;
      rowOf(run)[state === 'queued' || state === 'running' || state === 'waiting' ? 'open' : state]++;
    }

    let unpriced = false;
    function spend(run: RunSummary, costUsd: number, isUnpriced: boolean) {
      rowOf(topmostOf(run)).costUsd += costUsd;
      unpriced ||= isUnpriced;
    }
    // A run's `usage` includes its sub-agents'. A run that is at work, or was terminated, has none in the listing.
    const spenders = runs.filter((run) => !callersOf(run).some(({ usage }) => usage));
    for (const run of spenders) if (run.usage) spend(run, run.usage.costUsd, run.usage.unpriced);
    const unlisted = spenders.filter(({ usage }) => !usage);
    await forEachTotals(call, unlisted.slice(0, MAX.histories), (run, { models }) => {
      for (const { costUsd, unpricedCalls } of models) spend(run, costUsd, unpricedCalls > 0);
    });
    return { times: rows, unpriced, partial: partial || unlisted.length > MAX.histories };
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
    const { runs, topmostOf, partial } = await newestRuns(call, MAX.histories, call.query.since);
    const { rows, rowOf } = timeline(call.query, () => ({ failed: 0, unknown: 0 }));
    const byTool = new Map<string, number>();
    await forEachTotals(call, runs, (run, { toolFailures }) => {
      for (const { tool, kind, calls } of toolFailures) {
        if (NO_FAULT_OF_THE_TOOL.includes(kind)) continue;
        rowOf(topmostOf(run))[kind === 'unknown_outcome' ? 'unknown' : 'failed'] += calls;
        byTool.set(tool, (byTool.get(tool) ?? 0) + calls);
      }
    });
    return { times: rows, tools: commonestFirst(byTool).map(([tool, calls]) => ({ tool, calls })), partial };
  },
});

const commonestFirst = (counts: Map<string, number>) => [...counts].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1));

/** A budget has no labels. So a user who is bound by labels sees only those that `authenticate` names. */
async function budgetNames(call: Pick<Call, 'client' | 'access'>): Promise<string[]> {
  const { budgets, labels } = call.access.user;
  if (budgets || labels !== 'all') return budgets ?? [];
  const { topmost } = await newestRuns(call, MAX.runsForBudgets);
  const counts = new Map<string, number>();
  for (const value of topmost.flatMap((run) => Object.values(run.labels ?? {})))
    counts.set(value, (counts.get(value) ?? 0) + 1);
  return commonestFirst(counts)
    .slice(0, MAX.budgets)
    .flatMap(([value]) => value || []);
}

const budgets = route({
  method: 'get',
  path: '/overview/budgets',
  summary: "What is used of the user's budgets",
  action: 'read',
  response: schemas.budgets,
  async handle(call): Promise<Budgets> {
    const limit = pLimit(PARALLEL_READS);
    const read = async (by: string) => (await call.client.budgets(by)).map((budget) => ({ by, ...budget }));
    return { items: (await Promise.all((await budgetNames(call)).map((by) => limit(read, by)))).flat() };
  },
});

export const overviewRoutes = [overview, failures, budgets];
