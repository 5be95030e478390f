/** The flags that pick runs out, and those that page through a listing. */
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { RunFilter } from '../client';
import type { Labels } from '../protocol';
import * as parse from './parsers';
import { say } from './render/terminal';

export interface FilterFlags extends Omit<RunFilter, 'labels'> {
  label?: Labels;
}

/** Where a page ends. */
export interface Cursor {
  id: string;
  at: string;
}

export interface PageFlags {
  limit?: number;
  after?: Cursor;
}

export interface AuditFlags extends Pick<FilterFlags, 'label' | 'agent'>, PageFlags {
  tool?: string;
  since?: Date;
  until?: Date;
  json?: boolean;
  csv?: boolean;
}

const STATES = ['queued', 'running', 'waiting', 'completed', 'stopped', 'failed', 'cancelled'];

export const withFilterFlags = (command: Command): Command =>
  command
    .option('--label <name=value>', 'only runs with this label; may be repeated', parse.label)
    .option('--agent <name>', 'only runs of this agent', parse.text)
    .addOption(new Option('--state <state>', 'only runs in this state').choices(STATES))
    .option('--thread <id>', 'only runs on this thread', parse.text);

export const withPageFlags = (command: Command, limit?: number): Command =>
  command
    .option('--limit <n>', 'at most this many', parse.whole, limit)
    .option('--after <cursor>', 'go on where a full page ended', cursor);

/** For the lists of side effects and of decisions. */
export const withAuditFlags = (command: Command): Command =>
  withPageFlags(
    command
      .addOption(new Option('--csv', 'print the result as CSV, for a spreadsheet').conflicts('json'))
      .option('--tool <name>', 'only calls of this tool', parse.text)
      .option('--agent <name>', 'only of this agent and its sub-agents', parse.text)
      .option('--label <name=value>', 'only of runs with this label; may be repeated', parse.label)
      .option('--since <when>', 'only since then, such as 1h or 2025-01-31', parse.since)
      .option('--until <when>', 'only before then', parse.since),
  );

export const filterOf = ({ label, agent, state, thread }: FilterFlags): RunFilter => ({
  labels: label,
  agent,
  state,
  thread,
});

/** One more than a page, to learn whether another follows. */
export const toRead = (limit?: number): number | undefined => (limit === undefined ? undefined : limit + 1);

export function sayHowToGoOn(shown: string, last?: Cursor): void {
  const after = last && Buffer.from(`${last.at} ${last.id}`).toString('base64url');
  say(`These are the ${shown}. Raise --limit for more${after ? `, or go on with --after ${after}` : '.'}`, 'dim');
}

function cursor(value: string): Cursor {
  const [, at, id] = /^(\d{4}\S+Z) (.+)$/s.exec(Buffer.from(value, 'base64url').toString()) ?? [];
  if (!at || !id) throw new InvalidArgumentError('Expected the cursor that the page before has printed.');
  return { at, id };
}
