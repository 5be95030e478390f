/** What the lists of side effects and of decisions have in common. */
import { z } from 'zod';
import { options } from '../../agent/definition';
import type { Json, Labels } from '../../protocol';
import { runFilter } from '../filter/filter';
import { type PageOptions, pageOptions } from '../filter/page';

export interface AuditRow {
  /** With `time`, it tells the row from all others. */
  id: string;
  /** ISO 8601: when the call ended, or the decision was made. */
  time: string;
  /** The run or sub-agent that made the call. */
  runId: string;
  /** The topmost run above it, or `runId` again. */
  rootRunId: string;
  callId: string;
  agent: string;
  labels?: Labels;
  tool: string;
  args: Json;
}

/** A row has to match all that is given. */
export interface AuditFilter {
  tool?: string;
  /** Includes the sub-agents that it calls. */
  agent?: string;
  labels?: Labels;
  /** The earliest `time`. It does not matter when the run started. */
  since?: Date;
  /** Only rows before this time. */
  until?: Date;
}

/** Why rows may be missing. `message` says it in words. */
export type AuditGap = { message: string } & (
  | { type: 'retention'; before: string }
  /** It has no `runId` if the filter has labels and the run's cannot be read, since it may be another tenant's. */
  | { type: 'unreadable'; runId?: string }
  /** Runs of another task queue cannot be decoded. They may be another application's, with its own keys. */
  | { type: 'foreign'; taskQueue: string }
);

export interface AuditProgress {
  runsRead: number;
  found: number;
}

export interface AuditOptions extends AuditFilter, PageOptions<Pick<AuditRow, 'id' | 'time'>> {
  onProgress?: (progress: AuditProgress) => void;
  /** Without it, a run that cannot be read makes the list throw after its last row, and other gaps are warnings. */
  onGap?: (gap: AuditGap) => void;
}

const callback = <Value>() =>
  z.custom<(value: Value) => void>((given) => typeof given === 'function', 'expected a function').optional();

export const auditOptions = options({
  tool: z.string().min(1).optional(),
  agent: runFilter.agent,
  labels: runFilter.labels,
  since: z.date().optional(),
  until: z.date().optional(),
  ...pageOptions({ time: z.iso.datetime() }),
  onProgress: callback<AuditProgress>(),
  onGap: callback<AuditGap>(),
}).refine(({ since, until }) => !since || !until || since <= until, {
  path: ['until'],
  error: 'expected a time after `since`',
});
