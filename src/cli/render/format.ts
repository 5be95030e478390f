import type { Labels, Usage } from '../../protocol';
import { clip } from '../../text';
import type { Line, Style } from './terminal';

/** Text from outside must not start a line of its own, where it could pass for ours. */
export const flat = (text: string): string => text.replace(/[\r\n]\s*|\t/g, ' ');

export const clipLine = (text: string, length: number): string => clip(flat(text).trim(), length);

export const line = (text: string, style?: Style): Line => ({ text: flat(text), style });

export const block = (text: string, styleOf?: (row: string) => Style | undefined): Line[] =>
  text
    .trimEnd()
    .split(/\r?\n/)
    .map((row) => ({ text: `  │ ${row}`, style: styleOf?.(row) }));

export const count = (n: number, noun: string): string => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;
export const elapsed = (ms: number): string => (ms < 1_000 ? `${Math.round(ms)} ms` : `${(ms / 1_000).toFixed(1)} s`);
export const time = (at: string | Date): string => new Date(at).toISOString().replace(/\.\d+/, '');
export const joined = (...parts: (string | false | 0 | undefined)[]): string => parts.filter(Boolean).join(' · ');

export const labelList = (labels: Labels = {}): string =>
  Object.entries(labels)
    .map((label) => label.join('='))
    .join(', ');

export function cost({ costUsd, unpriced }: Pick<Usage, 'costUsd' | 'unpriced'>): string {
  if (!unpriced) return `$${costUsd.toFixed(4)}`;
  return costUsd > 0 ? `at least $${costUsd.toFixed(4)}` : 'price unknown';
}

export const tokens = (n: number, estimated?: boolean): string => `${estimated ? 'about ' : ''}${count(n, 'token')}`;

export const spending = (usage: Usage): string =>
  joined(
    count(usage.modelCalls, 'model call'),
    count(usage.toolCalls, 'tool call'),
    tokens(usage.tokens, usage.estimated),
    cost(usage),
  );

export function table(head: string[], body: (string | number)[][]): string {
  const rows = [head, ...body].map((row) => row.map((cell) => flat(String(cell))));
  const widths = head.map((_, column) => rows.reduce((widest, row) => Math.max(widest, row[column]!.length), 0));
  const padded = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column]!)).join('  ');
  return rows.map((row) => padded(row).trimEnd()).join('\n');
}

export const quote = (word: string) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

/** A command to paste into a shell. */
export function command(name: string, ids: string[], flags: string[] = []): string {
  const words = ids.some((id) => id.startsWith('-')) ? [...flags, '--', ...ids] : [...ids, ...flags];
  return ['holdfast', name, ...words.map(quote)].join(' ');
}
