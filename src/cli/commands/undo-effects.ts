/**
 * `effects --undo`. It starts no worker: after a bad deploy, one would also carry on every open run of its task queue.
 */
import { shownAmount, sumsByTool } from '../../amounts';
import type { AgentClient, ListedSideEffect, ReportedSideEffect, SideEffectsUndone } from '../../client';
import { asText } from '../../text';
import { EXIT, UsageError } from '../exit';
import type { AuditFlags } from '../filter-flags';
import { clipLine, count, joined, line } from '../render/format';
import { type Line, printJson, printLines, say, sayLines } from '../render/terminal';
import { readRows } from '../session/audit';
import { canAsk, confirm } from '../session/prompt';
import { hasRuns, withRuns } from '../session/temporal';
import { osUser } from '../session/user';

export interface UndoFlags extends AuditFlags {
  yes?: boolean;
  by?: string;
  evenIfReliedOn?: boolean;
}

export async function undoEffects(flags: UndoFlags): Promise<void> {
  const nothing = { undone: [], standing: [], unknown: [] };
  const report = hasRuns() ? await withRuns((client) => askAndUndo(client, flags)) : nothing;
  const { undone, standing, unknown } = report;
  if (flags.json) printJson(report);
  else if (undone.length + standing.length + unknown.length === 0) say('Nothing to undo.');
  else printLines(reportLines(report));
  if (standing.some(({ reliedOnBy }) => reliedOnBy)) say('To undo what other runs rely on, add --even-if-relied-on.');
  if (standing.length + unknown.length > 0) process.exitCode = EXIT.failed;
}

async function askAndUndo(client: AgentClient, flags: UndoFlags): Promise<SideEffectsUndone> {
  const { yes, by = osUser(), evenIfReliedOn } = flags;
  const listed = await readRows((options) => client.sideEffects(options), flags);
  const rows = listed.filter(({ status }) => status !== 'undone');
  const [reversible, others] = [rows.filter(({ canUndo }) => canUndo), rows.filter(({ canUndo }) => !canUndo)];
  if (reversible.length > 0) {
    const unknown = others.filter(({ status }) => status === 'unknown');
    const final = others.filter(({ status }) => status !== 'unknown');
    sayLines([
      ...sumLines('This undoes', reversible),
      ...sumLines('It cannot undo', final),
      ...sumLines('Until their unknown outcomes are settled, it leaves', unknown),
    ]);
    if (!yes && !canAsk()) throw new UsageError('Nothing was undone. With no terminal to ask at, add --yes.');
    if (!yes && !(await confirm('Undo that?'))) throw new Error('Nothing was undone.');
  }
  // An unknown outcome may be settled while the person reads, and they have not agreed to its undo.
  const report = await client.undoSideEffects(reversible, { by, evenIfReliedOn });
  const left = (status: string) => others.filter((row) => row.status === status).map(withCause);
  return {
    ...report,
    standing: [...report.standing, ...left('done')],
    unknown: [...report.unknown, ...left('unknown')],
  };
}

const withCause = (row: ListedSideEffect): ListedSideEffect => ({
  ...row,
  cause: row.cause ?? 'Its tool has no undo, or its run has kept nothing to undo it with.',
});

function sumLines(title: string, rows: ListedSideEffect[]): Line[] {
  if (rows.length === 0) return [];
  const runs = new Set(rows.map(({ rootRunId }) => rootRunId)).size;
  return [
    line(`${title} ${count(rows.length, 'call')} of ${count(runs, 'run')}:`, 'bold'),
    ...sumsByTool(rows).map(({ tool, count: calls, amount, money }) =>
      line(`  ${tool}: ${count(calls, 'call')}${amount === undefined ? '' : `, ${shownAmount(amount, money)} in all`}`),
    ),
  ];
}

const rowLines = (label: string, rows: ReportedSideEffect[]): Line[] =>
  rows.map(({ runId, tool, args, cause, reliedOnBy }) =>
    line(joined(`${label}: ${tool} ${clipLine(asText(args), 120)}`, `run ${runId}`, cause, reliedOnBy?.join(', '))),
  );

const reportLines = ({ undone, standing, unknown }: SideEffectsUndone): Line[] => [
  ...rowLines('Undone', undone),
  ...rowLines('NOT undone', standing),
  ...rowLines('Unknown whether it stands', unknown),
  ...sumLines('Undone:', undone),
  ...sumLines('Standing:', standing),
  ...sumLines('Unknown:', unknown),
];
