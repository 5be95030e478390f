import type { RunSummary } from '../../client';
import { type FilterFlags, filterOf, type PageFlags, sayHowToGoOn, toRead } from '../filter-flags';
import { clipLine, cost, table, time } from '../render/format';
import { hasRuns, withRuns } from '../session/temporal';
import { print, printJson, say } from '../render/terminal';
import { briefWaits } from '../render/wait-lines';

interface Flags extends FilterFlags, PageFlags {
  since?: Date;
  limit: number;
  json?: boolean;
}

export async function list(flags: Flags): Promise<void> {
  const { since, limit, after, json } = flags;
  const page = { limit: toRead(limit), after: after && { id: after.id, startedAt: after.at } };
  const runs: RunSummary[] = [];
  if (hasRuns()) {
    await withRuns(async (client) => {
      for await (const run of client.list({ ...filterOf(flags), ...page, since })) runs.push(run);
    });
  }
  const shown = runs.slice(0, limit);
  if (json) printJson(shown);
  else if (runs.length === 0) say('No runs.');
  else print(tableOf(shown));
  const last = shown.at(-1);
  if (runs.length > limit)
    sayHowToGoOn(`${after ? 'next' : 'newest'} ${limit}`, last && { id: last.id, at: last.startedAt.toISOString() });
}

function tableOf(runs: RunSummary[]): string {
  const head = ['RUN', 'AGENT', 'STATE', 'STARTED', 'COST', 'TASK', ...(runs.some(briefWaits) ? ['WAITS FOR'] : [])];
  const rows = runs.map((run) => [...row(run), briefWaits(run)].slice(0, head.length));
  return table(head, rows);
}

const row = ({ id, agent, state, startedAt, usage, unknownOutcomes, task }: RunSummary) => [
  id,
  agent,
  unknownOutcomes ? `${state}, OUTCOME UNKNOWN` : state,
  time(startedAt),
  usage ? cost(usage) : '',
  clipLine(task, 50),
];
