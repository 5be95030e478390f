/** Whatever a tool returns becomes text of a known size. Nothing here throws: the tool has already run. */
import { inspect, types } from 'node:util';
import type { Json } from '../../protocol';
import { scrub } from '../../secrets';
import { clipBytes } from '../../text';

const NOTICE_BYTES = 120;

/** An object literal, of any realm. */
export function isPlain(value: object): boolean {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

const isError = (value: unknown): value is Error => types.isNativeError(value) || value instanceof Error;

/** Stands in for the values that JSON refuses, or shows as `{}`. */
function plain(_: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  if (typeof value !== 'object' || value === null || Array.isArray(value) || isPlain(value)) return value;
  if (isError(value)) return fieldsOf(value);
  if (types.isMap(value))
    return [...value.keys()].some((key) => typeof key === 'object') ? [...value] : Object.fromEntries(value);
  if (Object.keys(value).length > 0 || types.isBoxedPrimitive(value)) return value;
  if (Symbol.iterator in value && !('next' in value)) return [...(value as Iterable<unknown>)];
  const text = (value as { toString(): string }).toString();
  return text.startsWith('[object ') ? `[${value.constructor.name || text.slice(8, -1)}: content not shown]` : text;
}

function fieldsOf(error: Error): object {
  const { name, message, cause, errors } = error as AggregateError;
  return Object.assign({ name, message }, error, { cause, errors });
}

/** An error that a tool returns loses its secrets like one that it throws. `part` has been through its `toJSON`. */
function withoutSecrets(this: Record<string, unknown>, key: string, part: unknown): unknown {
  if (!isError(this[key])) return plain(key, part);
  const text = JSON.stringify(part, plain) ?? 'null';
  const scrubbed = scrub(text);
  return scrubbed === text ? plain(key, part) : scrubbed;
}

function stringify(value: unknown): string | undefined {
  try {
    return JSON.stringify(value, withoutSecrets);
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
  // What JSON refuses is often a client's error or response, which leads to the request's headers.
  return stringify(value) ?? scrub(inspect(value, { depth: 6, breakLength: Infinity, customInspect: false }));
}

export function clipResult(text: string, maxBytes: number): string {
  const notice = `[Cut: this is the start of ${text.length} characters. If it is safe, ask for a smaller part.]`;
  return clipBytes(text.slice(0, maxBytes + 1), maxBytes - NOTICE_BYTES, notice).toWellFormed();
}
