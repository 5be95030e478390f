import type { ListedDecision } from '../../client';
import { decisionsCsv } from '../../csv';
import { asText } from '../../text';
import type { AuditFlags } from '../filter-flags';
import { clipLine, labelList, table, time } from '../render/format';
import { printRows } from '../session/audit';

export const decisions = (flags: AuditFlags): Promise<void> =>
  printRows(
    { name: 'decisions', list: (client, options) => client.decisions(options), tableOf, csvOf: decisionsCsv },
    flags,
  );

const tableOf = (rows: ListedDecision[]): string =>
  table(
    ['TIME', 'RUN', 'LABELS', 'TOOL', 'DECISION', 'BY', 'ARGUMENTS', 'REASON'],
    rows.map((row) => [
      time(row.time),
      row.runId,
      labelList(row.labels),
      row.tool,
      row.decision,
      row.by ?? '',
      clipLine(asText(row.editedArgs ?? row.args), 60),
      clipLine(row.reason ?? '', 60),
    ]),
  );
