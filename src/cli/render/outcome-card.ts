/** What a person is shown of an unknown outcome. */
import type { ListedOutcome } from '../../client';
import { block, command, count, line, time } from './format';
import type { Line } from './terminal';

const UNITS = Object.entries({ day: 86_400_000, hour: 3_600_000, minute: 60_000 });
const UNDO_NOTE =
  'The call was done. "Happened" means that the action still stands, "not happened" that it was undone.';

function age(ms: number): string {
  const [unit, size] = UNITS.find(([, size]) => ms >= size) ?? ['second', 1_000];
  return count(Math.max(0, Math.floor(ms / size)), unit);
}

export function outcomeCard({ id, runId, agent, tool, args, cause, since, undo }: ListedOutcome, now: number): Line[] {
  return [
    line(`Outcome ${id}: ${agent} ${undo ? 'tried to undo' : 'called'} ${tool}`, 'bold'),
    line(`  Run ${runId}, ${age(now - Date.parse(since))} ago, at ${time(since)}`, 'dim'),
    ...block(JSON.stringify(args, null, 2)),
    line(`  ${cause}`, 'yellow'),
    ...(undo ? [line(`  ${UNDO_NOTE}`, 'alarm')] : []),
    line(`  ${command('settle', [id], ['--happened', 'RESULT'])}`),
    line(`  ${command('settle', [id], ['--not-happened'])}`),
    ...(undo ? [] : [line(`  ${command('reconcile', [id])}`)]),
  ];
}
