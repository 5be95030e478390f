/**
 * A worker's log entries as JSON lines. When a workflow task goes wrong, Temporal's SDK logs the events or the task that
 * it was working on. Those hold prompts and results, and can be megabytes long, so they are removed here.
 */
import type { LogEntry } from '@temporalio/worker';
import { withBlobCause } from '../blobs/errors';
import { clip, inert } from '../text';

/** Whoever has a task token can complete the activity. The others are whole tasks, events and raw log entries. */
const OMITTED_FIELDS = new Set(['taskToken', 'task', 'taskEncoded', 'current_events', 'entry']);
/** Where the SDK's core begins to print an event, or anything else that carries a payload. */
const DUMP = /\b(?:HistoryEvent|Payloads?|WorkflowActivation|ValidWFT) \{.*/s;
const MAX_TEXT = 4_000;
const MAX_LINE = 16_000;

function readable(_: string, value: unknown): unknown {
  const text =
    value instanceof Error ? String(withBlobCause(value)) : typeof value === 'bigint' ? String(value) : value;
  return typeof text === 'string' ? clip(text.replace(DUMP, '[omitted]'), MAX_TEXT) : text;
}

export function logLine({ level, message, timestampNanos, meta = {} }: LogEntry): string {
  const time = new Date(Number(timestampNanos / 1_000_000n)).toISOString();
  const fields = Object.entries(meta).filter(([name]) => !OMITTED_FIELDS.has(name));
  const lineOf = (kept: typeof fields) =>
    inert(JSON.stringify({ time, level, message, ...Object.fromEntries(kept) }, readable));
  const lengthOf = (field: unknown) => JSON.stringify(field, readable).length;

  let line = lineOf(fields);
  while (line.length > MAX_LINE && fields.length > 0) {
    const lengths = fields.map(lengthOf);
    fields.splice(lengths.indexOf(Math.max(...lengths)), 1);
    line = lineOf(fields);
  }
  return line;
}
