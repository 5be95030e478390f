/** Fills in the defaults of plain JSON Schema. Ajv's `useDefaults` would also take some from a union's wrong branch. */
import { isObject } from '../../text';
import { resolve } from './references';

type Json = Record<string, unknown>;

/** Gives a copy of a value that fits `schema`. It does not look into a union, a condition or a tuple. */
export function withDefaults(value: unknown, schema: unknown, root: Json): unknown {
  if (!isObject(schema)) return value;
  const { $ref, allOf, items, prefixItems, properties, additionalProperties, patternProperties } = schema;
  let filled = value;
  if (Array.isArray(value) && !prefixItems) filled = Array.from(value, (item) => withDefaults(item, items, root));
  if (isObject(value)) {
    const fields = new Map(Object.entries(isObject(properties) ? properties : {}));
    const others = patternProperties ? undefined : additionalProperties;
    const given = Object.entries(value).map(([name, each]) => [
      name,
      withDefaults(each, fields.get(name) ?? others, root),
    ]);
    const added = [...fields]
      .filter(([name]) => !Object.hasOwn(value, name))
      .map(([name, field]) => [name, defaultOf(field, root)])
      .filter(([, each]) => each !== undefined);
    filled = Object.fromEntries([...given, ...added]);
  }
  for (const part of [resolve($ref, root), allOf].flat()) filled = withDefaults(filled, part, root);
  return filled;
}

/** A copy, since a tool may change its arguments. */
function defaultOf(field: unknown, root: Json): unknown {
  if (!isObject(field)) return undefined;
  const given = 'default' in field ? field.default : resolve(field.$ref, root)?.default;
  return given && JSON.parse(JSON.stringify(given));
}
