/** What a run changed, and what became of undoing it. */
import type { ChangedFile, UndoEntry, UndoReport } from '../../protocol';
import { count, joined, line } from './format';
import type { Line } from './terminal';

export const changedFileLines = (files: ChangedFile[] = []): Line[] =>
  files.length === 0
    ? []
    : [
        line(`Changed ${count(files.length, 'file')}, apart from what commands did:`),
        ...files.map(({ path, change }) => line(`  ${change.padEnd(8)} ${path}`)),
      ];

export const anythingStands = (report?: UndoReport): boolean =>
  report !== undefined && report.notUndone.length + report.unknown.length > 0;

export const undoLines = (report?: UndoReport): Line[] => [
  ...entryLines('Undone', report?.undone),
  ...entryLines('NOT undone', report?.notUndone),
  ...entryLines('Unknown whether it stands', report?.unknown),
];

const entryLines = (label: string, entries: UndoEntry[] = []) =>
  entries.map(({ tool, brief, path, cause }) => line(joined(`  ${label}: ${tool} ${path ?? brief}`, cause)));
