import pLimit from 'p-limit';
import { type AgentClient, type ListOptions, RunNotFoundError } from '../../client';
import { type FilterFlags, filterOf } from '../filter-flags';
import { cost, table } from '../render/format';
import { Tally } from '../render/tally';
import { mentionRetention } from '../session/retention';
import { hasRuns, withRuns } from '../session/temporal';
import { print, printJson, say } from '../render/terminal';

type Report = Tally['report'];

const PARALLEL_READS = 8;

export async function report(flags: FilterFlags & { since?: Date; json?: boolean }): Promise<void> {
  const { since, json } = flags;
  const tally = new Tally();
  if (hasRuns()) await withRuns((client) => fill(tally, client, { ...filterOf(flags), since }));
  if (json) printJson(tally.report);
  else if (tally.report.endings.length === 0) say('No runs.');
  else print(sections(tally.report).join('\n\n'));
}

async function fill(tally: Tally, client: AgentClient, which: ListOptions): Promise<void> {
  await mentionRetention(client, which.since);
  const runs = [];
  for await (const run of client.list(which)) runs.push(run);
  const limit = pLimit(PARALLEL_READS);
  // Retention may remove a run after it was listed.
  const unlessGone = (error: unknown) => {
    if (!(error instanceof RunNotFoundError)) throw error;
  };
  await Promise.all(
    runs.map((run) => limit(() => tally.add(run, client.get(run.id).events({ follow: false })).catch(unlessGone))),
  );
}

const section = (title: string, head: string[], rows: (string | number)[][]) =>
  `${title}\n${rows.length > 0 ? table(head, rows) : 'None.'}`;

const SPENT = ['MODEL CALLS', 'TOKENS', 'COST'];
const spent = ({ calls, tokens, costUsd, unpricedCalls }: Omit<Report['costByAgent'][number], 'agent'>) => [
  calls,
  tokens,
  cost({ costUsd, unpriced: unpricedCalls > 0 }),
];

const sections = ({ endings, limits, toolFailures, costByAgent, costByModel }: Report) => [
  section(
    'Runs',
    ['AGENT', 'STATE', 'RUNS'],
    endings.map(({ agent, state, code, runs }) => [agent, code ? `${state} (${code})` : state, runs]),
  ),
  section(
    'Limits hit',
    ['AGENT', 'LIMIT', 'RUNS'],
    limits.map(({ agent, limit, runs }) => [agent, limit, runs]),
  ),
  section(
    'Tool failures',
    ['TOOL', 'KIND', 'CALLS'],
    toolFailures.map(({ tool, kind, calls }) => [tool, kind, calls]),
  ),
  section(
    'Cost by agent',
    ['AGENT', ...SPENT],
    costByAgent.map((row) => [row.agent, ...spent(row)]),
  ),
  section(
    'Cost by model',
    ['MODEL', ...SPENT],
    costByModel.map((row) => [row.model, ...spent(row)]),
  ),
];
