/** Reads a list of side effects or decisions for a command, and prints it. */
import type { AgentClient, AuditGap, AuditOptions, AuditRow } from '../../client';
import { EXIT } from '../exit';
import { type AuditFlags, sayHowToGoOn, toRead } from '../filter-flags';
import { count } from '../render/format';
import { print, printCsv, printJson, say } from '../render/terminal';
import { hasRuns, withRuns } from './temporal';

interface Listing<Row> {
  /** What the rows are, such as `side effects`. */
  name: string;
  list: (client: AgentClient, options: AuditOptions) => AsyncIterable<Row>;
  tableOf: (rows: Row[]) => string;
  csvOf: (rows: Row[]) => string;
}

const ROWS_IN_TABLE = 50;
const PROGRESS_MS = 2_000;
const GAPS_SHOWN = 20;

/** Progress and gaps go to standard error. If a run cannot be read, the command goes on and exits with 1. */
export async function readRows<Row>(
  list: (options: AuditOptions) => AsyncIterable<Row>,
  { tool, agent, label, since, until, limit, after }: AuditFlags,
): Promise<Row[]> {
  const gaps: AuditGap[] = [];
  const rows: Row[] = [];
  let saidAt = Date.now();
  const onProgress: AuditOptions['onProgress'] = ({ runsRead, found }) => {
    if (Date.now() - saidAt < PROGRESS_MS) return;
    saidAt = Date.now();
    say(`Read ${count(runsRead, 'run')} so far, and found ${found.toLocaleString('en')}.`, 'dim');
  };
  const page = { limit, after: after && { id: after.id, time: after.at } };
  const filter = { tool, agent, labels: label, since, until };
  for await (const row of list({ ...filter, ...page, onProgress, onGap: (gap) => gaps.push(gap) })) rows.push(row);

  for (const { message } of gaps.slice(0, GAPS_SHOWN)) say(message, 'yellow');
  if (gaps.length > GAPS_SHOWN) say(`${count(gaps.length - GAPS_SHOWN, 'more run')} cannot be read.`, 'yellow');
  if (gaps.some(({ type }) => type === 'unreadable')) process.exitCode = EXIT.failed;
  return rows;
}

/** An export has every row unless it is given a limit. */
export async function printRows<Row extends AuditRow>(listing: Listing<Row>, flags: AuditFlags): Promise<void> {
  const { json, csv, limit = json || csv ? undefined : ROWS_IN_TABLE } = flags;
  const read = (client: AgentClient) =>
    readRows((options) => listing.list(client, options), { ...flags, limit: toRead(limit) });
  const rows = hasRuns() ? await withRuns(read) : [];
  const shown = rows.slice(0, limit);
  if (json) printJson(shown);
  else if (csv) printCsv(listing.csvOf(shown));
  else if (rows.length === 0) say(`No ${listing.name}.`);
  else print(listing.tableOf(shown));
  const last = shown.at(-1);
  if (rows.length > shown.length)
    sayHowToGoOn(`${flags.after ? 'next' : 'newest'} ${limit}`, last && { id: last.id, at: last.time });
}
