/** Side effects and decisions as CSV, which a spreadsheet opens with users' text as text. */
import { stringify } from 'csv-stringify/sync';
import type { ListedDecision, ListedSideEffect } from './client';
import { asText, clip, inert } from './text';

const OF_CALL = ['time', 'runId', 'rootRunId', 'callId', 'agent', 'labels', 'tool', 'args'] as const;

/** Excel holds 32,767 characters in a cell, and reads the rest as further rows. */
const MAX_CELL = 32_000;

/**
 * Text that a spreadsheet would change: it rounds long numbers, drops leading zeros and makes a date of `1-2`. It may
 * also trim the spaces before a formula, which `escape_formulas` does not look past.
 */
const WOULD_CHANGE = /^\s*[\d.][\d\s.,:/-]*(e[+-]?\d+)?$|^\s+[=+@-]/i;

function cellOf(value: unknown): string | number | undefined {
  if (value === undefined || typeof value === 'number') return value;
  const text = clip(inert(asText(value)), MAX_CELL);
  return WOULD_CHANGE.test(text) ? `'${text}` : text;
}

/** The byte order mark tells Excel that the file is UTF-8. */
const csvOf = <Row>(rows: Row[], columns: (keyof Row & string)[]): string =>
  stringify([columns, ...rows.map((row) => columns.map((column) => cellOf(row[column])))], {
    bom: true,
    escape_formulas: true,
    quoted_string: true,
    record_delimiter: 'windows',
  });

export const sideEffectsCsv = (rows: ListedSideEffect[]): string =>
  csvOf(rows, [
    ...OF_CALL,
    'status',
    'result',
    'cause',
    'idempotencyKey',
    'amount',
    'canUndo',
    'approvedBy',
    'editedBy',
    'settledBy',
    'undoneBy',
  ]);

export const decisionsCsv = (rows: ListedDecision[]): string =>
  csvOf(rows, [
    ...OF_CALL,
    'decision',
    'by',
    'reason',
    'editedArgs',
    'result',
    'approvalId',
    'why',
    'from',
    'requestedAt',
  ]);
