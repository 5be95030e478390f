/** Sums over the runs that a user may read. Each route reads a bounded number of them, and says when it left some out. */
import pLimit from 'p-limit';
import { z } from 'zod';
import { type AgentRun, RunNotFoundError, type RunSummary } from '../../client';
import { subjectOf } from '../access';
import { type Call, route } from '../route';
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

/** A sub-agent is left out where its caller is there, since the caller's usage and events include its own. */
async function newestRuns({ client, access }: Pick<Call, 'client' | 'access'>, max: number, since?: string) {
  const found = new Map<string, RunSummary>();
  let partial = false;
  for await (const run of client.list({ labels: access.within(), since: since ? new Date(since) : undefined })) {
    if (!(await access.may('read', subjectOf(run)))) continue;
    partial = found.size === max;
    if (partial) break;
    found.set(run.id, run);
  }
  const hasCaller = ({ id }: RunSummary) => found.has(/^(.+)\/\d+\.\d+$/s.exec(id)?.[1] ?? '');
  return { runs: [...found.values()].filter((run) => !hasCaller(run)), partial };
}

const from = z.iso.datetime();
const n = z.int();
const partial = z.boolean().describe('Only the newest runs were counted.');

const overview = route({
  method: 'get',
  path: '/overview',
  summary: 'Endings and cost, by the hour or day in which each run began',
  action: 'read',
  query: period,
  response: z.object({
    times: z.array(z.object({ from, completed: n, stopped: n, failed: n, cancelled: n, open: n, costUsd: z.number() })),
    unpriced: z.boolean(),
    partial,
  }),
  async handle(call): Promise<Overview> {
    const { runs, partial } = await newestRuns(call, MAX.listed, call.query.since);
    const empty = () => ({ completed: 0, stopped: 0, failed: 0, cancelled: 0, open: 0, costUsd: 0 });
    const { rows, rowOf } = timeline(call.query, empty);
    for (const run of runs) {
      const { state, usage } = run;
      rowOf(run)[state === 'queued' || state === 'running' || state === 'waiting' ? 'open' : state]++;
      rowOf(run).costUsd += usage?.costUsd ?? 0;
    }
    return { times: rows, unpriced: runs.some(({ usage }) => usage?.unpriced), partial };
  },
});

/** A call that a person rejected, or that was never run, says nothing about its tool. */
async function failuresOf(run: AgentRun) {
  const failures: { tool: string; status: 'failed' | 'unknown' }[] = [];
  try {
    for await (const event of run.events({ follow: false })) {
      if (event.type !== 'tool' || event.status === 'done' || event.kind === 'rejected' || event.kind === 'not_run')
        continue;
      failures.push({ tool: event.tool, status: event.status });
    }
  } catch (error) {
    // Retention may remove a run after it was listed.
    if (!(error instanceof RunNotFoundError)) throw error;
  }
  return failures;
}

const failures = route({
  method: 'get',
  path: '/overview/failures',
  summary: 'Tool calls that failed or have an unknown outcome, by the hour or day in which each run began',
  action: 'read',
  query: period,
  response: z.object({
    times: z.array(z.object({ from, failed: n, unknown: n })),
    tools: z.array(z.object({ tool: z.string(), calls: n })),
    partial,
  }),
  async handle(call): Promise<ToolFailures> {
    const { runs, partial } = await newestRuns(call, MAX.histories, call.query.since);
    const { rows, rowOf } = timeline(call.query, () => ({ failed: 0, unknown: 0 }));
    const byTool = new Map<string, number>();
    async function count(run: RunSummary) {
      if (call.request.signal.aborted) return;
      for (const { tool, status } of await failuresOf(call.client.get(run.id))) {
        rowOf(run)[status]++;
        byTool.set(tool, (byTool.get(tool) ?? 0) + 1);
      }
    }
    const limit = pLimit(PARALLEL_READS);
    await Promise.all(runs.map((run) => limit(count, run)));
    return { times: rows, tools: commonestFirst(byTool).map(([tool, calls]) => ({ tool, calls })), partial };
  },
});

const commonestFirst = (counts: Map<string, number>) => [...counts].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1));

/** A budget has no labels. So a user who is bound by labels sees only those that `authenticate` names. */
async function budgetNames(call: Pick<Call, 'client' | 'access'>): Promise<string[]> {
  const { budgets, labels = {} } = call.access.user;
  if (budgets || Object.keys(labels).length > 0) return budgets ?? [];
  const { runs } = await newestRuns(call, MAX.runsForBudgets);
  const counts = new Map<string, number>();
  for (const value of runs.flatMap((run) => Object.values(run.labels ?? {})))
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
  response: z.object({
    items: z.array(
      z.object({
        by: z.string(),
        measure: z.enum(['tokens', 'costUsd']),
        per: z.enum(['day', 'month']),
        used: z.number(),
        max: z.number().optional(),
        left: z.number().optional(),
        resetsAt: z.iso.datetime(),
      }),
    ),
  }),
  async handle(call): Promise<Budgets> {
    const limit = pLimit(PARALLEL_READS);
    const read = async (by: string) => (await call.client.budgets(by)).map((budget) => ({ by, ...budget }));
    return { items: (await Promise.all((await budgetNames(call)).map((by) => limit(read, by)))).flat() };
  },
});

export const overviewRoutes = [overview, failures, budgets];
