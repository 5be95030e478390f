/** Accepts arguments that have one clear meaning, and guesses at nothing else. */
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { describeIssues } from '../../agent/definition';
import type { Json, JsonObject } from '../../protocol';
import { isObject } from '../../text';
import { errorText } from '../classify';
import { toJson } from './result';

const FENCE = /^```[a-z]*(.*)```$/is;
const MAX_DEPTH = 64;
const MAX_REPAIRS = 4;

const tooDeep = (value: unknown, depth = 0): boolean =>
  typeof value === 'object' &&
  value !== null &&
  (depth === MAX_DEPTH || Object.values(value).some((each) => tooDeep(each, depth + 1)));

/** Undefined unless the text, fenced or not, is whole JSON. */
export function parseJson(text: string): Json | undefined {
  try {
    const value = JSON.parse(text.trim().replace(FENCE, '$1')) as Json;
    return tooDeep(value) ? undefined : value;
  } catch {
    return undefined;
  }
}

export function parseArguments(raw: unknown): JsonObject | undefined {
  if (raw == null || isDeepStrictEqual(raw, [])) return {};
  if (typeof raw !== 'string') return isObject(raw) && !tooDeep(raw) ? (raw as JsonObject) : undefined;
  const value = raw.trim() ? parseJson(raw) : null;
  return value === undefined ? undefined : parseArguments(value);
}

export type Validated =
  /** `input` is for the tool's code. `args` is the JSON that gives `input` again, with its defaults where it can. */
  { args: JsonObject; input: unknown } | { problem: string };

export async function validate(schema: z.ZodType, given: JsonObject): Promise<Validated> {
  const args = structuredClone(given);
  try {
    for (let repairs = 0; ; repairs++) {
      const parsed = await schema.safeParseAsync(args);
      if (parsed.success) return { input: parsed.data, args: (await stableForm(schema, parsed.data, args)) ?? args };
      const repaired = repairs < MAX_REPAIRS && parsed.error.issues.filter((issue) => repair(args, issue)).length > 0;
      if (!repaired) return { problem: describeIssues(parsed.error) };
    }
  } catch (error) {
    return { problem: errorText(error) };
  }
}

/** A schema with a transform would change its own output again, so that output cannot stand for the arguments. */
async function stableForm(schema: z.ZodType, input: unknown, args: JsonObject): Promise<JsonObject | undefined> {
  const json = toJson(input);
  if (!isObject(json) || JSON.stringify(json) === JSON.stringify(args)) return undefined;
  const again = await schema.safeParseAsync(json).catch(() => undefined);
  return again?.success && isDeepStrictEqual(again.data, input) ? json : undefined;
}

/** Drops a null, or decodes an array or object that came as a string, where the schema refused it. */
function repair(args: JsonObject, issue: z.core.$ZodIssue): boolean {
  const own = (parent: unknown, key: PropertyKey): unknown =>
    typeof parent === 'object' && parent && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined;
  const key = issue.path.at(-1);
  if (key === undefined) return false;
  const parent = issue.path.slice(0, -1).reduce(own, args) as object;
  const value = own(parent, key);
  if (value === null && isObject(parent)) return Reflect.deleteProperty(parent, key);
  const decoded = typeof value === 'string' ? parseJson(value) : undefined;
  const wantsStructure =
    issue.code === 'invalid_union' ||
    (issue.code === 'invalid_type' && ['array', 'tuple', 'object', 'record'].includes(issue.expected));
  return wantsStructure && typeof decoded === 'object' && decoded !== null && Reflect.set(parent, key, decoded);
}
