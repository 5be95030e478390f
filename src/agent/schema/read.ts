/** Makes a zod parser of whatever schema a user gives, so that the rest of Holdfast knows one kind. */
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import { isObject } from '../../text';
import { DefinitionError } from '../definition';
import { withDefaults } from './defaults';
import { assertWellFormed, type Mistake, mistakeFinder, valueAt } from './mistakes';
import type { JsonSchema, Schema, StandardSchema } from './types';

type Json = Record<string, unknown>;

export const isStandard = (value: unknown): value is StandardSchema => '~standard' in Object(value);

/** An object with none of these, such as `{ id: z.string() }`, would pass for a JSON Schema that allows anything. */
const KEYWORDS = ['type', 'properties', 'enum', 'const', '$ref', 'anyOf', 'oneOf', 'allOf'];

export const anySchema = z.custom<Schema>(
  (value) => isStandard(value) || (isObject(value) && KEYWORDS.some((keyword) => keyword in value)),
  'expected a schema: one of zod, another Standard Schema, or JSON Schema with a `type`',
);

const WITHOUT_JSON_SCHEMA: Partial<Record<string, string>> = {
  valibot: 'wrap it in toStandardJsonSchema() of @valibot/to-json-schema',
  zod: 'write it with zod 4',
};

/** valibot refuses to convert a check that JSON Schema cannot express. The check still runs, so it is left out. */
const VALIBOT_OPTIONS = { overrideAction: ({ jsonSchema }: { jsonSchema: unknown }) => jsonSchema };

function convert(schema: Schema): Json {
  if (schema instanceof z.core.$ZodType) return z.toJSONSchema(schema, { io: 'input' });
  if (!isStandard(schema)) return JSON.parse(JSON.stringify(schema, onlyJson)) as Json;
  const { vendor, jsonSchema } = schema['~standard'] as StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props>;
  if (!jsonSchema) {
    const remedy = WITHOUT_JSON_SCHEMA[vendor] ?? 'use a release that has `~standard.jsonSchema`, or plain JSON Schema';
    throw new Error(`this ${vendor} schema gives no JSON Schema to show the model; ${remedy}`);
  }
  const libraryOptions = vendor === 'valibot' ? VALIBOT_OPTIONS : undefined;
  return jsonSchema.input({ target: 'draft-2020-12', libraryOptions });
}

function onlyJson(this: Json, key: string, value: unknown): unknown {
  if (isStandard(this[key])) throw new Error(`"${key}" is a library's schema, which plain JSON Schema cannot hold`);
  return value;
}

function naming<Value>(what: string, work: () => Value): Value {
  try {
    return work();
  } catch (error) {
    throw new DefinitionError(`Invalid ${what}: ${(error as Error).message.replace(/\.$/, '')}.`);
  }
}

/** What the model and the edit form are shown. */
export function toJsonSchema(what: string, schema: Schema): Json {
  const { $schema, ...rest } = naming(what, () => convert(schema));
  return rest;
}

/** Parse with `safeParseAsync`, and with `validatorsWording` unless you have better words. */
export function toParser(what: string, schema: Schema): z.ZodType {
  if (schema instanceof z.ZodType) return schema;
  const json = naming(what, () => convert(schema));
  if (!isStandard(schema)) return toChecker(what, json).transform((value) => withDefaults(value, json, json));
  const find = lenientFinder(json);
  return z.unknown().transform(async (value, { issues }) => {
    const result = await schema['~standard'].validate(value);
    if (!result.issues) return result.value;
    const found = find(value);
    const mistakes = new Set([...result.issues].flatMap((issue) => explained(issue, value, found)));
    issues.push(...(mistakes.size > 0 ? mistakes : [{ code: 'custom', input: value } as const]));
    return z.NEVER;
  });
}

/** Checks a value against plain JSON Schema, and leaves it as it is. */
export function toChecker(what: string, schema: JsonSchema): z.ZodType {
  const find = naming(what, () => {
    const json = convert(schema);
    assertWellFormed(json);
    return mistakeFinder(json);
  });
  return z.unknown().check(({ value, issues }) => void issues.push(...find(value)));
}

/** For a schema that something else enforces. It is compiled when first used, and finds nothing if it cannot be. */
export function lenientFinder(json: Json): (value: unknown) => Mistake[] {
  let find: ReturnType<typeof mistakeFinder> | undefined;
  return (value) => {
    try {
      return (find ??= mistakeFinder(json))(value);
    } catch {
      return [];
    }
  };
}

const startsWith = (path: PropertyKey[], start: PropertyKey[]) => start.every((key, index) => key === path[index]);

/** A Standard Schema says only where a value is wrong. Its JSON Schema says how, which repairs need to know. */
function explained({ message: said, path: parts = [] }: StandardSchemaV1.Issue, value: unknown, found: Mistake[]) {
  const path = [...parts].map((part) => (typeof part === 'object' ? part.key : part));
  const related = found.filter((each) => startsWith(each.path, path) || startsWith(path, each.path));
  const same = related.find((each) => each.path.length === path.length);
  if (same) return [{ ...same, path, said }];
  // Libraries differ in whether they blame a union or a part of it.
  return related.length > 0 ? related : [{ code: 'custom', input: valueAt(value, path), path, said } satisfies Mistake];
}
