/** Reads those rows of `client.sideEffects` or `client.decisions` that a user may see. */
import type { AuditGap, AuditOptions, AuditRow } from '../client';
import { subjectOf } from './access';
import { ignoreMissing } from './errors';
import type { Call } from './route';
import type { Subject } from './types';

type Reader = Pick<Call, 'client' | 'access' | 'settings'>;

export const subjectOfRow = ({ runId, agent, labels, tool }: AuditRow): Subject => ({
  ...subjectOf({ id: runId, agent, labels }),
  tool,
});

/** A sub-agent is seldom among the handler's `agents`, so its rows also go by the agent of the topmost run. */
function agentTest({ client, access }: Reader) {
  const agentsOfRoots = new Map<string, string | undefined>();
  return async ({ agent, runId, rootRunId }: AuditRow): Promise<boolean> => {
    if (await access.reachesAgent(agent)) return true;
    if (runId === rootRunId) return false;
    if (!agentsOfRoots.has(rootRunId))
      agentsOfRoots.set(rootRunId, (await client.get(rootRunId).describe().catch(ignoreMissing))?.agent);
    return access.reachesAgent(agentsOfRoots.get(rootRunId));
  };
}

/** Up to `limit` rows that `isWanted` keeps, newest first. */
export async function readRows<Row extends AuditRow>(
  reader: Reader,
  list: (options: AuditOptions) => AsyncIterable<Row>,
  { limit, ...options }: AuditOptions & { limit: number },
  isWanted: (row: Row) => boolean | Promise<boolean> = () => true,
) {
  const { access, settings } = reader;
  const found = { rows: [] as Row[], hasMore: false, isIncomplete: false, keptSince: undefined as string | undefined };
  const labels = access.within(options.labels);
  if (!labels) return found;

  // A gap's words can name other tenants' runs and the server's hosts, so only the server's log gets them.
  function onGap(gap: AuditGap): void {
    if (gap.type === 'retention') found.keptSince = gap.before;
    if (gap.type !== 'unreadable') return;
    found.isIncomplete = true;
    settings.onError(new Error(gap.message));
  }
  const isOfReachedAgent = agentTest(reader);
  for await (const row of list({ ...options, labels, onGap })) {
    const isShown =
      access.sees(row.labels) &&
      (await isWanted(row)) &&
      (await isOfReachedAgent(row)) &&
      (await access.may('list_effects', subjectOfRow(row)));
    if (!isShown) continue;
    if (found.rows.length === limit) return { ...found, hasMore: true };
    found.rows.push(row);
  }
  return found;
}
