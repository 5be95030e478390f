/** The slips of models that have one clear meaning. Nothing else is guessed at. */
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { isNumeral, losesDigits } from '../../numbers';
import type { JsonObject } from '../../protocol';
import { isObject } from '../../text';
import { parseJson } from './json';

type Issue = z.core.$ZodIssue;

const DROP = Symbol('drop');

const wants = (issue: Issue, ...types: string[]): boolean =>
  (issue.code === 'invalid_type' && types.includes(issue.expected)) ||
  (issue.code === 'invalid_value' && issue.values.some((value) => types.includes(typeof value)));

/** Each gives what a value that the schema refused was meant to be, or undefined. */
const VALUE_REPAIRS: Record<string, (value: unknown, issue: Issue) => unknown> = {
  nullForAbsent: (value) => (value === null ? DROP : undefined),

  quotedNumber: (value, issue) =>
    wants(issue, 'number', 'int') && typeof value === 'string' && isNumeral(value) && !losesDigits(value)
      ? Number(value)
      : undefined,

  quotedBoolean: (value, issue) =>
    wants(issue, 'boolean') && typeof value === 'string' && /^(true|false)$/i.test(value)
      ? value.toLowerCase() === 'true'
      : undefined,

  quotedStructure(value, issue) {
    const wanted = issue.code === 'invalid_union' || wants(issue, 'array', 'tuple', 'object', 'record');
    const decoded = wanted && typeof value === 'string' ? parseJson(value) : undefined;
    return typeof decoded === 'object' && decoded !== null ? decoded : undefined;
  },
};

/** Applied one after another, until the name fits a tool. */
const NAME_REPAIRS: Record<string, (name: string) => string> = {
  controlToken: (name) => name.split('<|', 1)[0]!.trim(),
  suffix: (name) => name.replace(/(:\d+|\(\))$/, ''),
  namespace: (name) => name.replace(/^(functions?|tools?|default_api)[.:/]/i, ''),
};

const caseless = (name: string): string => name.toLowerCase().replace(/[_-]/g, '');

/** The one of `names` that a model meant by `given`. */
export function meantName(given: string, names: string[]): string | undefined {
  if (names.includes(given)) return given;
  const bare = Object.values(NAME_REPAIRS).reduce((name, repair) => repair(name), given);
  if (names.includes(bare)) return bare;
  const wanted = caseless(bare);
  const fitting = names.filter((name) => caseless(name) === wanted);
  return fitting.length === 1 ? fitting[0] : undefined;
}

interface Fix {
  path: PropertyKey[];
  meant: unknown;
}

const own = (parent: unknown, key: PropertyKey): unknown =>
  typeof parent === 'object' && parent && Object.hasOwn(parent, key) ? Reflect.get(parent, key) : undefined;

function fixesFor(args: JsonObject, issue: Issue, within: PropertyKey[] = []): Fix[] {
  const path = [...within, ...issue.path];
  const value = path.reduce(own, args);
  for (const repair of Object.values(VALUE_REPAIRS)) {
    const meant = repair(value, issue);
    if (meant !== undefined) return [{ path, meant }];
  }
  if (issue.code !== 'invalid_union') return [];
  // A union's meaning is clear if all the members that can be made to fit agree on how.
  const [first = [], ...others] = issue.errors
    .map((issues) => issues.map((each) => fixesFor(args, each, path)))
    .filter((fixes) => fixes.every(({ length }) => length > 0))
    .map((fixes) => fixes.flat());
  return others.every((fixes) => isDeepStrictEqual(fixes, first)) ? first : [];
}

/** Mends `args` in place, only where the schema refused them. Returns whether anything changed. */
export function repairValues(args: JsonObject, issues: Issue[]): boolean {
  const apply = ({ path, meant }: Fix): boolean => {
    const [parent, key] = [path.slice(0, -1).reduce(own, args) as object, path.at(-1)!];
    return meant === DROP ? isObject(parent) && Reflect.deleteProperty(parent, key) : Reflect.set(parent, key, meant);
  };
  return issues.flatMap((issue) => fixesFor(args, issue)).filter(apply).length > 0;
}
