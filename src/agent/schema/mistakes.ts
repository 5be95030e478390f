/** Checks a value against JSON Schema, and gives zod's issues, by which arguments are repaired and errors worded. */
import type { Ajv, DefinedError } from 'ajv';
import { z } from 'zod';
import { describeIssues } from '../definition';

/** `said` is the validator's own message. It is not `message`, which no other wording could replace. */
export type Mistake = z.core.$ZodRawIssue & { path: PropertyKey[]; said?: string };

export const validatorsWording: z.core.$ZodErrorMap = (issue) => (issue as Mistake).said;

export const valueAt = (value: unknown, path: PropertyKey[]): unknown =>
  path.reduce((part, key) => (part as Record<PropertyKey, unknown> | undefined)?.[key], value);

const OPTIONS = {
  allErrors: true,
  verbose: true,
  ownProperties: true,
  // Unknown keywords, such as that of `money()`, are allowed.
  strict: false,
  logger: false,
  // The meta-schema would be compiled again for each tool.
  meta: false,
  validateSchema: false,
  // 19.99 / 0.01 is not quite a whole number.
  multipleOfPrecision: 6,
} as const;

/* eslint-disable @typescript-eslint/no-require-imports -- a program with only zod schemas does not pay for Ajv */
const loadAjv = () => ({
  Draft7: (require('ajv') as typeof import('ajv')).default,
  Draft2020: (require('ajv/dist/2020') as typeof import('ajv/dist/2020')).default,
  addFormats: (require('ajv-formats') as typeof import('ajv-formats')).default,
});
/* eslint-enable @typescript-eslint/no-require-imports */

let metaChecker: Ajv | undefined;

/** Ajv compiles `{ properties: { id: 'string' } }` into no check at all. What fits draft 2020-12 fits draft 7 too. */
export function assertWellFormed({ $schema, ...schema }: Record<string, unknown>): void {
  metaChecker ??= new (loadAjv().Draft7)({ strict: false, logger: false, verbose: true });
  if (metaChecker.validateSchema(schema)) return;
  const { instancePath, message, data } = metaChecker.errors![0]!;
  throw new Error(`in its JSON Schema, ${instancePath} ${message}, and is ${JSON.stringify(data)}`);
}

/** Throws if the schema cannot be compiled. */
export function mistakeFinder({ $schema, $async, ...schema }: Record<string, unknown>): (value: unknown) => Mistake[] {
  const { Draft7, Draft2020, addFormats } = loadAjv();
  // Draft 2020-12 reads a schema of draft 7 too, but for its way to write a tuple.
  const ajv = addFormats(JSON.stringify(schema).includes('"items":[') ? new Draft7(OPTIONS) : new Draft2020(OPTIONS));
  ajv.addSchema(schema, 'root').getSchema('root');
  const pointers = new Map(pointersIn(schema, 'root#'));

  function errorsOf(reference: string, value: unknown): DefinedError[] {
    const validate = ajv.getSchema(reference)!;
    return validate(value) ? [] : [...(validate.errors as DefinedError[])];
  }

  /** Ajv lists the errors of a union's branches just before its own, so each branch is asked which are its. */
  function toMistakes(errors: DefinedError[], value: unknown): Mistake[] {
    const mistakes: Mistake[] = [];
    for (let error; (error = errors.pop());) {
      const { data, keyword, params, schema: branches } = error;
      let found = mistakesOf(error);
      if (keyword === 'anyOf' || keyword === 'oneOf') {
        // A `oneOf` also fails, and stops, at the second branch that fits.
        const second = keyword === 'oneOf' ? params.passingSchemas?.[1] : undefined;
        const tried = (branches as unknown[]).slice(0, second);
        const each = tried.map((_, index) => errorsOf(`${pointers.get(branches)}/${index}`, data));
        errors.length -= each.flat().length;
        const ofBranches = each.map((own) => toMistakes(own, data));
        if (second === undefined) found = unionOf(ofBranches, data);
      }
      const within = pathOf(error.instancePath, value);
      mistakes.unshift(...found.map((mistake) => ({ ...mistake, path: [...within, ...mistake.path] })));
    }
    return mistakes;
  }

  return (value) => toMistakes(errorsOf('root', value), value);
}

function* pointersIn(node: unknown, pointer: string): Generator<[unknown, string]> {
  if (typeof node !== 'object' || node === null) return;
  if (Array.isArray(node)) yield [node, pointer];
  for (const [key, inner] of Object.entries(node))
    yield* pointersIn(inner, `${pointer}/${encodeURIComponent(key.replaceAll('~', '~0').replaceAll('/', '~1'))}`);
}

function pathOf(pointer: string, value: unknown): PropertyKey[] {
  const path: PropertyKey[] = [];
  for (const part of pointer.split('/').slice(1))
    path.push(Array.isArray(valueAt(value, path)) ? Number(part) : part.replaceAll('~1', '/').replaceAll('~0', '~'));
  return path;
}

const wantsNull = (each: Mistake) => each.code === 'invalid_type' && each.expected === 'null' && !each.path.length;

const worded = (mistake: Mistake): z.core.$ZodIssue => ({
  ...z.core.util.finalizeIssue(mistake, { error: validatorsWording, reportInput: true }, z.config()),
  path: mistake.path,
});

function unionOf(branches: Mistake[][], input: unknown): Mistake[] {
  // "This or null" is how many schemas write an optional value.
  const others = branches.filter((branch) => !branch.some(wantsNull));
  if (others.length <= 1) return others[0] ?? branches[0]!;
  const errors = others.map((branch) => branch.map(worded));
  const said = errors.map((branch) => describeIssues(new z.ZodError(branch))).join(', or ');
  return [{ code: 'invalid_union', errors, said, input, path: [] }];
}

const ORIGINS: Partial<Record<string, string>> = { Length: 'string', Items: 'array' };

function mistakesOf(error: DefinedError): Mistake[] {
  const { data: input } = error;
  const at = { input, path: [] };
  switch (error.keyword) {
    case 'type': {
      const integer = typeof input === 'number' ? 'int' : 'number';
      const types = [error.params.type].flat().map((type) => (type === 'integer' ? integer : type));
      return unionOf(
        types.map((expected) => [{ ...at, code: 'invalid_type', expected }]),
        input,
      );
    }
    case 'required':
      return [{ code: 'invalid_type', expected: 'a value', input: undefined, path: [error.params.missingProperty] }];
    case 'additionalProperties':
      return [{ ...at, code: 'custom', said: `Unrecognized key: "${error.params.additionalProperty}"` }];
    case 'enum':
    case 'const': {
      const values = (error.keyword === 'enum' ? error.schema : [error.schema]) as z.core.util.Primitive[];
      const hasObjects = values.some((value) => typeof value === 'object' && value !== null);
      return [
        {
          ...at,
          code: 'invalid_value',
          values,
          said: hasObjects ? `expected one of ${JSON.stringify(values)}` : undefined,
        },
      ];
    }
    case 'minimum':
    case 'exclusiveMinimum':
    case 'minLength':
    case 'minItems':
      return [{ ...at, ...boundOf(error.keyword), code: 'too_small', minimum: error.params.limit }];
    case 'maximum':
    case 'exclusiveMaximum':
    case 'maxLength':
    case 'maxItems':
      return [{ ...at, ...boundOf(error.keyword), code: 'too_big', maximum: error.params.limit }];
    case 'multipleOf':
      return [{ code: 'not_multiple_of', divisor: error.params.multipleOf, input: input as number, path: [] }];
    case 'format':
    case 'pattern': {
      // A pattern beside a format spells that format out.
      const name = (error.parentSchema?.format as string | undefined) ?? 'regex';
      const format = { uri: 'url', 'date-time': 'datetime' }[name] ?? name;
      return [{ code: 'invalid_format', format, said: error.message, input: input as string, path: [] }];
    }
    default:
      return [{ ...at, code: 'custom', said: error.message }];
  }
}

const boundOf = (keyword: string) => ({
  origin: ORIGINS[keyword.slice(3)] ?? 'number',
  inclusive: !keyword.startsWith('exclusive'),
});
