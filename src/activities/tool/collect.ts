/** Reads what is still to come in a tool's result. That is the tool's work, so it runs within the tool's timeout. */
import { setImmediate } from 'node:timers/promises';
import { types } from 'node:util';
import { MAX_BYTES } from '../../protocol';
import { isPlain, resultText } from './result';

export interface Reading {
  signal: AbortSignal;
  /** A source with side effects runs to its end, even when the result has no room for more. */
  toEnd: boolean;
}

type Source = Iterable<unknown> | AsyncIterable<unknown>;

/** More than a result shows, so that what is left out gets the notice of a cut. */
const MAX_KEPT = 4 * MAX_BYTES.result;
const MAX_DEPTH = 64;
/** A source that never waits would keep the timeout from firing. */
const ITEMS_PER_TURN = 100;

const isSource = (value: object): value is Source =>
  Symbol.asyncIterator in value
    ? !('readableEnded' in value && value.readableEnded)
    : Symbol.iterator in value && 'next' in value;

const isLazy = (value: object): boolean =>
  types.isPromise(value) || value instanceof Response || value instanceof Blob || isSource(value);

/** `value`, with each response, generator, stream and promise in it read. Where there is none, it is the same object. */
export function collect(result: unknown, reading: Reading): Promise<unknown> {
  const seen = new Map<object, unknown>();

  async function visit(value: unknown, depth: number): Promise<unknown> {
    if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return value;
    if (seen.has(value)) return seen.get(value);
    seen.set(value, value);
    const collected = isLazy(value) ? await visit(await read(value, depth), depth + 1) : await inside(value, depth);
    seen.set(value, collected);
    return collected;
  }

  function read(value: object, depth: number): Promise<unknown> {
    const work = readLazy(value, reading);
    // A generator is the tool's own code, and a response is the service's word.
    if (types.isGeneratorObject(value) || (depth === 0 && value instanceof Response)) return work;
    // Otherwise the tool has done its work, so what cannot be read does not make a side effect a failure.
    return depth === 0 && !reading.toEnd ? work : work.catch((error: unknown) => error);
  }

  async function inside(value: object, depth: number): Promise<unknown> {
    const entries = entriesOf(value);
    let changed = false;
    for (const entry of entries) {
      const [, part] = entry;
      if (typeof part !== 'object') continue;
      entry[1] = await visit(part, depth + 1);
      changed ||= entry[1] !== part;
    }
    if (!changed) return value;
    if (types.isMap(value)) return new Map(entries);
    return isPlain(value) ? Object.fromEntries(entries as [string, unknown][]) : entries.map(([, part]) => part);
  }

  return visit(result, 0);
}

/** An instance of a class is not entered: it may lead to a socket, which never ends. */
function entriesOf(value: object): [unknown, unknown][] {
  if (Array.isArray(value) || types.isMap(value) || types.isSet(value)) return [...value.entries()];
  try {
    return isPlain(value) && !('toJSON' in value) ? Object.entries(value) : [];
  } catch {
    // A getter threw.
    return [];
  }
}

async function readLazy(value: object, reading: Reading): Promise<unknown> {
  if (value instanceof Response) return bodyOf(value);
  if (value instanceof Blob) return value.text();
  return isSource(value) ? drain(value, reading) : value;
}

async function bodyOf(response: Response): Promise<string> {
  const status = `HTTP ${response.status}`;
  if (response.ok) return response.bodyUsed ? status : response.text();
  throw new Error(`${status} ${await response.text().catch(() => '')}`.trim(), { cause: response });
}

/** Bytes, and a stream of strings, give one text. Anything else gives a list, which ends with what was returned. */
async function drain(source: Source, { signal, toEnd }: Reading): Promise<unknown> {
  const iterator = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
  const items: unknown[] = [];
  let size = 0;
  for (let count = 1; ; count++) {
    if (signal.aborted || (size > MAX_KEPT && !toEnd)) {
      await iterator.return?.();
      signal.throwIfAborted();
      break;
    }
    const step = await iterator.next();
    const item: unknown = await step.value;
    if (step.done ? item !== undefined : size <= MAX_KEPT) {
      items.push(item);
      size += types.isUint8Array(item) ? item.length : resultText(item).length || 1;
    }
    if (step.done) break;
    if (count % ITEMS_PER_TURN === 0) await setImmediate();
  }
  const isStream = 'pipe' in source || 'pipeTo' in source;
  if (isStream && items.every((item) => typeof item === 'string')) return items.join('');
  return items.length > 0 && items.every(types.isUint8Array) ? Buffer.concat(items).toString() : items;
}
