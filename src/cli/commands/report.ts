import { check } from '../../agent/definition';
import type { AgentClient } from '../../client';
import { type ListOptions, listOptions } from '../../client/list';
import { listWithTotals, readTotals } from '../../client/totals';
import { ignoreNotFound, Server } from '../../client/transport/server';
import { type FilterFlags, filterOf } from '../filter-flags';
import { cost, table } from '../render/format';
import { Tally } from '../render/tally';
import { mentionRetention } from '../session/retention';
import { hasRuns, withRuns } from '../session/temporal';
import { print, printJson, say } from '../render/terminal';

type Report = Tally['report'];

const PARALLEL_READS = 16;
const PROGRESS_MS = 2_000;

export async function report(flags: FilterFlags & { since?: Date; json?: boolean }): Promise<void> {
  const { since, json } = flags;
  const tally = new Tally();
  if (hasRuns()) await withRuns((client) => fill(tally, client, { ...filterOf(flags), since }));
  if (json) printJson(tally.report);
  else if (tally.report.endings.length === 0) say('No runs.');
  else print(sections(tally.report).join('\n\n'));
}

/** Reads each run as the listing gives it, so that memory does not grow with their number. */
async function fill(tally: Tally, client: AgentClient, which: ListOptions): Promise<void> {
  await mentionRetention(client, which.since);
  const server = new Server(client.temporal);
  const runs = listWithTotals(server, client.taskQueue, check('options of list', listOptions, which));
  let read = 0;
  async function readSome(): Promise<void> {
    for (let next = await runs.next(); !next.done; next = await runs.next()) {
      // Retention may remove a run after it was listed.
      const totals = next.value.totals ?? (await readTotals(server, next.value.id).catch(ignoreNotFound));
      if (totals) tally.add(next.value, totals);
      read++;
    }
  }
  const progress = setInterval(() => say(`Read ${read} runs so far.`, 'dim'), PROGRESS_MS);
  try {
    await Promise.all(Array.from({ length: PARALLEL_READS }, readSome));
  } finally {
    clearInterval(progress);
    server.close();
  }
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
