import type { RunSummary } from '../../client';
import { clipLine, cost, table, time } from '../render/format';
import { hasRuns, withRuns } from '../session/temporal';
import { print, printJson, say } from '../render/terminal';
import { briefWaits } from '../render/wait-lines';

interface Flags {
  since?: Date;
  limit: number;
  json?: boolean;
}

export async function list({ since, limit, json }: Flags): Promise<void> {
  const runs: RunSummary[] = [];
  if (hasRuns()) {
    await withRuns(async (client) => {
      for await (const run of client.list({ since })) {
        runs.push(run);
        // Read one run past the limit, to learn whether there are more.
        if (runs.length > limit) break;
      }
    });
  }
  const shown = runs.slice(0, limit);
  if (json) printJson(shown);
  else if (runs.length === 0) say('No runs.');
  else print(tableOf(shown));
  if (runs.length > limit) say(`These are the newest ${limit}. Raise --limit for more.`, 'dim');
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
