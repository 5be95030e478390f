/** Bounds the shape of a JSON body before it is parsed. Parsing 30 MB of brackets takes over a gigabyte. */
import { MAX_DEPTH } from '../text';
import { HttpError } from './errors';

export const MAX_VALUES = 100_000;
/** Of one list, and the fields of one object. */
export const MAX_ITEMS = 10_000;

const [QUOTE, BACKSLASH, COMMA, SPACE, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\, []{}');

/** It only counts. Whether the bytes are JSON is left to the parser, which stops at the first that is not. */
export function checkShape(json: Uint8Array, tooLarge: (limit: string) => HttpError): void {
  /** The items so far of each list or object that is open. */
  const open: number[] = [];
  let values = 1;
  let expectsItem = false;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at]!;
    if (byte <= SPACE!) continue;
    if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) open.pop();
    else if (expectsItem && open.length > 0) {
      if (++open[open.length - 1]! > MAX_ITEMS) throw tooLarge(`${MAX_ITEMS} items in one list or object`);
      if (++values > MAX_VALUES) throw tooLarge(`${MAX_VALUES} values`);
    }
    const opens = byte === OPEN_LIST || byte === OPEN_OBJECT;
    if (opens && open.push(0) > MAX_DEPTH)
      throw new HttpError('invalid_request', `The body is nested more than ${MAX_DEPTH} deep.`);
    expectsItem = opens || byte === COMMA;
    if (byte === QUOTE) at = endOfString(json, at);
  }
}

function endOfString(json: Uint8Array, start: number): number {
  let at = start + 1;
  while (at < json.length && json[at] !== QUOTE) at += json[at] === BACKSLASH ? 2 : 1;
  return at;
}
