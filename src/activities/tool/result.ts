/** Whatever a tool returns becomes text of a known size. Nothing here throws: the tool has already run. */
import { inspect } from 'node:util';
import type { Json } from '../../protocol';
import { clipBytes } from '../../text';

const NOTICE_BYTES = 120;

function plain(_: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (value instanceof Map) return Object.fromEntries(value);
  return value instanceof Set ? [...value] : value;
}

function stringify(value: unknown): string | undefined {
  try {
    return JSON.stringify(value, plain);
  } catch {
    return undefined;
  }
}

export function toJson(value: unknown): Json | undefined {
  const text = stringify(value);
  return text === undefined ? undefined : (JSON.parse(text) as Json);
}

export function resultText(value: unknown): string {
  if (value === undefined) return '(no result)';
  if (typeof value === 'string') return value;
  return stringify(value) ?? inspect(value, { depth: 6, breakLength: Infinity, customInspect: false });
}

export function clipResult(text: string, maxBytes: number): string {
  const notice = `[Cut: this is the start of ${text.length} characters. If it is safe, ask for a smaller part.]`;
  return clipBytes(text.slice(0, maxBytes + 1), maxBytes - NOTICE_BYTES, notice).toWellFormed();
}
