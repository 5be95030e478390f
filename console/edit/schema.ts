/** Reads a tool's JSON Schema for the edit form. The tool's own schema, on the worker, has the last word. */
import type { Json } from '../../src/protocol';
import { isObject } from '../../src/text';

export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  enum?: Json[];
  anyOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  prefixItems?: Schema[];
  minimum?: number;
  maximum?: number;
  minLength?: number;
}

export type Control = 'choice' | 'text' | 'number' | 'group' | 'list' | 'json';

/** A schema that also allows null, as one that does not. */
export function withoutNull(schema: Schema): { schema: Schema; nullable: boolean } {
  const { anyOf, ...rest } = schema;
  const choices = anyOf ?? [schema.type ?? []].flat().map((type) => ({ type }));
  const others = choices.filter(({ type }) => type !== 'null');
  const nullable = others.length < choices.length;
  return { schema: nullable && others.length === 1 ? { ...rest, ...others[0] } : schema, nullable };
}

/** For a value of which the schema says nothing. */
export function schemaOf(value: Json | undefined): Schema {
  if (Array.isArray(value) || value === null || value === undefined) return {};
  return isObject(value) ? { type: 'object', properties: {} } : { type: typeof value };
}

/** What has no control of its own, such as a union or a record, is edited as JSON. */
export function controlOf({ type, properties, items, prefixItems, enum: choices }: Schema): Control {
  if (choices || type === 'boolean') return 'choice';
  if (type === 'string') return 'text';
  if (type === 'number' || type === 'integer') return 'number';
  if (type === 'object' && properties) return 'group';
  return type === 'array' && items && !prefixItems ? 'list' : 'json';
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
