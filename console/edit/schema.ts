/** Reads a tool's JSON Schema, to show and edit its arguments. The tool's own schema, on the worker, has the last word. */
import type { Money } from '../../src/agent/money';
import type { Json } from '../../src/protocol';
import { isObject } from '../../src/text';
import { words } from '../format';

export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  enum?: Json[];
  const?: Json;
  anyOf?: Schema[];
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  required?: string[];
  items?: Schema;
  prefixItems?: Schema[];
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  exclusiveMaximum?: number;
  minLength?: number;
  'x-money'?: Money;
}

export type Control = 'choice' | 'text' | 'number' | 'group' | 'list';

const typeOf = (value: unknown) => (Array.isArray(value) ? 'array' : typeof value);

function fits({ type, properties = {}, const: only }: Schema, value: unknown): boolean {
  if (only !== undefined) return only === value;
  const tags = Object.entries(properties).filter(([, each]) => each.const !== undefined);
  const hasTags = tags.every(([name, each]) => isObject(value) && value[name] === each.const);
  return hasTags && (type === 'integer' ? 'number' : type) === typeOf(value);
}

/** Of a union, the member that `value` is. Where the schema names no type, that of the value. */
export function narrowed(given: Schema, value: unknown): { schema: Schema; nullable: boolean } {
  const { anyOf, oneOf, type, ...rest } = given;
  const all: Schema[] = anyOf ?? oneOf ?? [type ?? []].flat().map((type) => ({ type }));
  const members = all.filter(({ type }) => type !== 'null');
  const nullable = members.length < all.length;
  const member = members.find((each) => fits(each, value)) ?? (value == null || members.length === 1 ? members[0] : {});
  const schema = { type: typeOf(value ?? ''), ...rest, ...member };
  if (members.length > 0 && members.every((each) => each.const !== undefined))
    schema.enum = members.map((each) => each.const!);
  return { schema: schema.anyOf || schema.oneOf ? narrowed(schema, value).schema : schema, nullable };
}

export function schemaOfField({ properties = {}, additionalProperties: others }: Schema, name: string): Schema {
  if (Object.hasOwn(properties, name)) return properties[name]!;
  return typeof others === 'object' ? others : {};
}

export const schemaOfItem = ({ prefixItems, items }: Schema, index: number): Schema =>
  prefixItems?.[index] ?? (items || {});

/** A sum that is stored in cents is shown in dollars, so its name must not say "cents". */
export function labelOf(name: string, { title, 'x-money': money }: Schema): string {
  if (title) return title;
  if (money?.unit !== 'minor') return words(name);
  return words(
    words(name)
      .replace(/\b(in )?(cents?|pence|minor( units?)?)\b/gi, '')
      .trim() || 'amount',
  );
}

export function controlOf({ type, enum: choices, const: only }: Schema): Control {
  if (choices || only !== undefined || type === 'boolean') return 'choice';
  if (type === 'number' || type === 'integer') return 'number';
  if (type === 'object') return 'group';
  return type === 'array' ? 'list' : 'text';
}

/** A field's path, as the worker's messages write it. */
export function pathOf(parent: string, key: string | number): string {
  if (typeof key === 'number' || /[^\w$]/.test(key)) return `${parent}[${JSON.stringify(key)}]`;
  return parent ? `${parent}.${key}` : key;
}

/** Sorts `path: problem; path: problem` by field. What names no field of the form goes under the empty path. */
export function problemsByPath(message: string, paths: string[]): Map<string, string> {
  const problems = new Map<string, string>();
  for (const part of message.split('; ')) {
    const path = paths.find((each) => each && part.startsWith(`${each}: `)) ?? '';
    const problem = path ? part.slice(path.length + 2) : part;
    problems.set(path, problems.has(path) ? `${problems.get(path)}; ${problem}` : problem);
  }
  return problems;
}
