import type { ListedSideEffect } from '../../client';
import { sideEffectsCsv } from '../../csv';
import { asText } from '../../text';
import { UsageError } from '../exit';
import { clipLine, joined, labelList, table, time } from '../render/format';
import { printRows } from '../session/audit';
import { undoEffects, type UndoFlags } from './undo-effects';

export async function effects(flags: UndoFlags & { undo?: boolean }): Promise<void> {
  if (flags.undo) return undoEffects(flags);
  if (flags.yes || flags.by !== undefined || flags.evenIfReliedOn)
    throw new UsageError('--yes, --by and --even-if-relied-on go with --undo.');
  return printRows(
    { name: 'side effects', list: (client, options) => client.sideEffects(options), tableOf, csvOf: sideEffectsCsv },
    flags,
  );
}

const tableOf = (rows: ListedSideEffect[]): string =>
  table(
    ['TIME', 'RUN', 'LABELS', 'TOOL', 'STATUS', 'ARGUMENTS', 'RESULT', 'PEOPLE'],
    rows.map((row) => [
      time(row.time),
      row.runId,
      labelList(row.labels),
      row.tool,
      row.status,
      clipLine(asText(row.args), 60),
      clipLine(row.cause ?? row.result ?? '', 40),
      peopleOf(row),
    ]),
  );

const peopleOf = ({ approvedBy, editedBy, settledBy, undoneBy }: ListedSideEffect): string =>
  joined(
    approvedBy && `approved by ${approvedBy.join(', ')}`,
    editedBy && `edited by ${editedBy}`,
    settledBy && `settled by ${settledBy}`,
    undoneBy && `undone by ${undoneBy}`,
  );
