/** A provider refuses a whole request for one faulty schema, so each is mended before a model gets it. */
import { z } from 'zod';
import type { Mistake } from '../../agent/schema/mistakes';
import { lenientFinder } from '../../agent/schema/read';
import { resolve } from '../../agent/schema/references';
import { isObject } from '../../text';

type Schema = Record<string, unknown>;

const TYPES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];
const COMBINERS = ['allOf', 'anyOf', 'oneOf'];

// Where schemas nest. Any other keyword, such as `default` or `enum`, holds data, which must stay as it is.
const HOLDS_ONE = ['items', 'additionalProperties', 'propertyNames', 'contains', 'not', 'if', 'then', 'else'];
const HOLDS_LIST = [...COMBINERS, 'prefixItems'];
const HOLDS_NAMED = ['properties', 'patternProperties', '$defs', 'definitions'];

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const propertiesOf = ({ properties }: Schema): Schema => (isObject(properties) ? properties : {});

/** Changes one node in place, before the schemas inside it. */
type Repair = (node: Schema, root: Schema) => void;

const repairs: Record<string, Repair> = {
  emptyKeywords(node) {
    for (const [keyword, value] of Object.entries(node)) {
      const isEmptyList = [...HOLDS_LIST, 'enum'].includes(keyword) && !listOf(value).length;
      if (isEmptyList || (value === null && keyword !== 'default' && keyword !== 'const')) delete node[keyword];
    }
  },
  unknownType(node) {
    const types = [node.type].flat().map((type) => String(type).toLowerCase());
    if (types.every((type) => TYPES.includes(type))) node.type = Array.isArray(node.type) ? types : types[0];
    else delete node.type;
  },
  danglingReference(node, root) {
    if (!resolve(node.$ref, root)) delete node.$ref;
  },
  draft4Bounds(node) {
    for (const [exclusive, bound] of Object.entries({ exclusiveMinimum: 'minimum', exclusiveMaximum: 'maximum' })) {
      if (node[exclusive] === true && bound in node) node[exclusive] = node[bound];
      else if (typeof node[exclusive] === 'boolean') delete node[exclusive];
    }
  },
  draft7Tuple(node) {
    if (!Array.isArray(node.items)) return;
    if (node.items.length) node.prefixItems = node.items;
    node.items = node.additionalItems ?? {};
    delete node.additionalItems;
  },
  arrayWithoutItems(node) {
    if ([node.type].flat().includes('array')) node.items ??= {};
  },
  requiredThatIsNoList(node) {
    const flagged = Object.entries(propertiesOf(node)).filter(([, each]) => isObject(each) && each.required === true);
    const names = new Set([...listOf(node.required), ...flagged.map(([name]) => name)]);
    if (names.size) node.required = [...names];
    else delete node.required;
  },
};

function mend(given: unknown, root: Schema, more: Repair[] = []): Schema {
  const node = isObject(given) ? { ...given } : {};
  const inner = (each: unknown) => (each === false ? each : mend(each, root, more));
  for (const repair of [...Object.values(repairs), ...more]) repair(node, root);
  for (const [keyword, value] of Object.entries(node)) {
    if (HOLDS_ONE.includes(keyword)) node[keyword] = inner(value);
    if (HOLDS_LIST.includes(keyword)) node[keyword] = listOf(value).map(inner);
    if (HOLDS_NAMED.includes(keyword)) {
      const named = Object.entries(isObject(value) ? value : {});
      node[keyword] = Object.fromEntries(named.map(([name, each]) => [name, inner(each)]));
    }
  }
  return node;
}

/** Providers take only a plain object at the root. This one allows all that the given one does, and maybe more. */
function flatten(schema: Schema, root: Schema, visited: Schema[] = []): Schema {
  const { $schema, $ref, allOf, anyOf, oneOf, not, enum: values, ...own } = schema;
  const path = [...visited, schema];
  const flat = (list: unknown[]) =>
    list.filter(isObject).flatMap((each) => (path.includes(each) ? [] : [flatten(each, root, path)]));
  const parts = [own, ...flat([resolve($ref, root), ...listOf(allOf)])];
  const choices = flat([...listOf(anyOf), ...listOf(oneOf)]);

  const variants = new Map<string, unknown[]>();
  for (const [name, property] of [...parts, ...choices].flatMap((each) => Object.entries(propertiesOf(each)))) {
    variants.set(name, [...(variants.get(name) ?? []), property]);
  }
  const inEveryChoice = (name: unknown) => choices.every(({ required }) => listOf(required).includes(name));
  const required = new Set([
    ...parts.flatMap((each) => listOf(each.required)),
    ...listOf(choices[0]?.required).filter(inEveryChoice),
  ]);
  const properties = [...variants].map(([name, all]) => [name, all.length > 1 ? { anyOf: all } : all[0]] as const);
  return {
    ...own,
    type: 'object',
    properties: Object.fromEntries(properties),
    ...(required.size && { required: [...required] }),
  };
}

export function parametersFor(inputSchema: Schema): Schema {
  const mended = mend(inputSchema, inputSchema);
  return flatten(mended, mended);
}

const BOUND = /^(minimum|maximum|exclusiveM(in|ax)imum|(min|max)(Length|Items))$/;
const CHECKED = [
  'type',
  'enum',
  'const',
  'required',
  '$ref',
  'properties',
  'additionalProperties',
  'items',
  ...HOLDS_LIST,
];

/**
 * Servers differ in how they read the other keywords, and one that Ajv refuses would end the whole check. A server's
 * regular expression must never run here, since it can hold up the worker for hours.
 */
const keepChecked: Repair = (node) => {
  if (node.patternProperties) delete node.additionalProperties;
  for (const [keyword, value] of Object.entries(node))
    if (BOUND.test(keyword) ? typeof value !== 'number' : !CHECKED.includes(keyword)) delete node[keyword];
};

/** A reference can lead anywhere, as to `#/components`, so each target is mended and moved to `$defs`. */
function checkable(root: Schema): Schema {
  const references: unknown[] = [];
  const numberReference: Repair = (node) => {
    if (!node.$ref) return;
    if (!references.includes(node.$ref)) references.push(node.$ref);
    node.$ref = `#/$defs/${references.indexOf(node.$ref)}`;
  };
  const copy = (schema: unknown) => mend(schema, root, [keepChecked, numberReference]);
  const top = copy(root);
  const $defs: Schema = {};
  // The list grows as its targets are copied.
  for (const [index, reference] of references.entries()) $defs[index] = copy(resolve(reference, root));
  return { ...top, $defs };
}

/** A server may take more than its schema says. So only plain mistakes are caught here, and it judges the rest. */
function isPlain(mistake: Pick<Mistake, 'code' | 'input'>): boolean {
  const { code, input, errors } = mistake as typeof mistake & { errors: Mistake[][] };
  if (code === 'invalid_union') return errors.every((branch) => branch.some(isPlain));
  if (code === 'invalid_type') return input !== null;
  return ['invalid_value', 'too_small', 'too_big'].includes(code) && typeof input !== 'object';
}

/** Checks arguments before a person is asked, and leaves them as they are: defaults are the server's to fill in. */
export function inputFor(inputSchema: Schema): z.ZodType<Record<string, unknown>> {
  const find = lenientFinder(checkable(inputSchema));
  return z.looseObject({}).check(({ value, issues }) => void issues.push(...find(value).filter(isPlain)));
}
