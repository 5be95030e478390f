import pLimit from 'p-limit';
import { type AgentClient, AgentRunError, type RunSummary } from '../../client';
import { type FilterFlags, filterOf, type PageFlags, sayHowToGoOn, toRead } from '../filter-flags';
import { clipLine, cost, table, time } from '../render/format';
import { mentionRetention } from '../session/retention';
import { hasRuns, withRuns } from '../session/temporal';
import { print, printJson, say } from '../render/terminal';
import { briefWaits } from '../render/wait-lines';

interface Flags extends FilterFlags, PageFlags {
  since?: Date;
  limit: number;
  json?: boolean;
}

type Listed = RunSummary & { error?: Pick<AgentRunError, 'code' | 'message'> };

const PARALLEL_READS = 8;

export async function list(flags: Flags): Promise<void> {
  const { since, limit, after, json } = flags;
  const page = { limit: toRead(limit), after: after && { id: after.id, startedAt: after.at } };
  const runs: Listed[] = [];
  if (hasRuns()) {
    await withRuns(async (client) => {
      for await (const run of client.list({ ...filterOf(flags), ...page, since })) runs.push(run);
      const inTurn = pLimit(PARALLEL_READS);
      const failed = runs.filter(({ state }) => state === 'failed');
      await Promise.all(failed.map(async (run) => (run.error = await inTurn(errorOf, client, run.id))));
      await mentionRetention(client, since);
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

async function errorOf(client: AgentClient, id: string): Promise<Listed['error']> {
  const run = client.get(id);
  try {
    // It may have been retried since it was listed, and `result` would wait for it.
    if ((await run.describe()).endedAt) await run.result();
  } catch (error) {
    if (error instanceof AgentRunError) return { code: error.code, message: error.message };
  }
  return undefined;
}

/** Each is shown only if a run has something for it. */
const EXTRA_COLUMNS = Object.entries({
  'WAITS FOR': briefWaits,
  'FAILED WITH': ({ error }: Listed) => (error ? clipLine(`${error.code}: ${error.message}`, 120) : ''),
});

function tableOf(runs: Listed[]): string {
  const extras = EXTRA_COLUMNS.filter(([, cellOf]) => runs.some(cellOf));
  const head = ['RUN', 'AGENT', 'STATE', 'STARTED', 'COST', 'TASK', ...extras.map(([title]) => title)];
  const rows = runs.map((run) => [...row(run), ...extras.map(([, cellOf]) => cellOf(run))]);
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
