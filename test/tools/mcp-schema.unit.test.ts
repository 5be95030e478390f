import { validate } from '../../src/activities/tool/arguments';
import { inputFor, parametersFor } from '../../src/tools/mcp/schema';

const object = (properties, rest) => ({ type: 'object', properties, ...rest });
const [string, integer, list] = [{ type: 'string' }, { type: 'integer' }, { type: 'array' }];
const anyList = { type: 'array', items: {} };

test.each([
  ['an array without items', list, anyList],
  [
    'an array in a union',
    { anyOf: [{ type: ['array', 'null'] }] },
    { anyOf: [{ type: ['array', 'null'], items: {} }] },
  ],
  ['an array of arrays', { type: 'array', items: list }, { type: 'array', items: anyList }],
  [
    'null keywords',
    { type: 'object', properties: null, required: null, default: null },
    { type: 'object', default: null },
  ],
  ['an empty enum', { ...string, enum: [] }, string],
  ['a type in capitals', { type: 'STRING' }, string],
  ['an unknown type', { type: 'any', description: 'Anything.' }, { description: 'Anything.' }],
  ['a reference to nowhere', { $ref: '#/$defs/Gone' }, {}],
  ['a property that is no schema', null, {}],
  [
    'a draft 4 bound',
    { minimum: 1, exclusiveMinimum: true, exclusiveMaximum: false },
    { minimum: 1, exclusiveMinimum: 1 },
  ],
  ['a draft 7 tuple', { ...list, items: [string] }, { ...anyList, prefixItems: [string] }],
  ['a draft 3 required', object({ a: { ...string, required: true } }), object({ a: string }, { required: ['a'] })],
])('%s is mended', (_, given, mended) => {
  expect(parametersFor(object({ value: given }))).toEqual(object({ value: mended }));
});

test('a valid schema stays as it is, also where its names and data look like keywords', () => {
  const schema = object(
    { type: { const: null }, required: { default: list, enum: [list] }, items: { $ref: '#/$defs/Tree' } },
    { required: ['type'], additionalProperties: false, $defs: { Tree: object({ child: { $ref: '#/$defs/Tree' } }) } },
  );
  expect(parametersFor(structuredClone(schema))).toEqual(schema);
});

test('choices at the root become one object, which requires what all of them require', () => {
  const oneOf = [
    object({ by: { const: 'id' }, id: integer }, { required: ['by', 'id'] }),
    object({ by: { const: 'name' }, name: string }, { required: ['by', 'name'] }),
  ];
  expect(parametersFor({ oneOf })).toEqual(
    object({ by: { anyOf: [{ const: 'id' }, { const: 'name' }] }, id: integer, name: string }, { required: ['by'] }),
  );
});

test('a reference or allOf at the root is written out, even if it leads back to itself', () => {
  const $defs = { Query: object({ id: integer }, { required: ['id'], allOf: [{ $ref: '#' }] }) };
  expect(parametersFor({ $ref: '#/$defs/Query', allOf: [object({ name: string })], $defs })).toEqual(
    object({ id: integer, name: string }, { required: ['id'], $defs }),
  );
});

describe('arguments', () => {
  const optional = (schema) => ({ anyOf: [schema, { type: 'null' }] });
  const input = inputFor(
    object({
      rows: list,
      count: integer,
      code: string,
      urgent: optional({ type: 'boolean' }),
      page: optional(object({ size: integer })),
      either: { anyOf: [string, integer] },
    }),
  );

  test('a list that came as a string is decoded, and a null that the schema allows is kept', async () => {
    expect(await validate(input, { rows: '[1]', urgent: null })).toMatchObject({ args: { rows: [1], urgent: null } });
  });

  const kind = (name, properties) => object({ kind: { const: name }, ...properties }, { required: ['kind'] });
  const withField = (v, more) => inputFor(object({ v, sibling: integer }, { definitions: { Id: integer }, ...more }));

  test.each([
    ['an enum of numbers', { ...integer, enum: [1, 2] }, '2', 2],
    ['a list of types', { type: ['integer', 'boolean'] }, 'true', true],
    ['one or many', { anyOf: [integer, { ...list, items: integer }] }, ['5'], [5]],
    [
      'a choice of objects',
      { oneOf: [kind('a', { n: integer }), kind('b')] },
      { kind: 'a', n: '5' },
      { kind: 'a', n: 5 },
    ],
    ['a reference to definitions', { $ref: '#/definitions/Id' }, '5', 5],
    ['a reference to another field', { $ref: '#/properties/sibling' }, '5', 5],
    ['a field with a condition', { ...integer, not: { const: 3 } }, '5', 5],
    ['a schema that holds itself', { $ref: '#' }, { sibling: '5' }, { sibling: 5 }],
  ])('a quoted value is repaired in %s', async (_, field, v, meant) => {
    const checked = withField(field, { dependentRequired: { a: ['b'] }, unevaluatedProperties: false });
    expect((await validate(checked, { v })).args).toEqual({ v: meant });
  });

  test.each([
    ['a branch takes the text', { anyOf: [integer, string] }, '5'],
    ['a branch may take it, by a format', { anyOf: [integer, { ...string, format: 'uri' }] }, '5'],
    ['two branches fit', { oneOf: [integer, { type: 'number' }] }, 5],
    ['null may be allowed', { type: ['integer', 'boolean'], nullable: true }, null],
    ['an enum holds objects', { enum: [{ a: 1 }, { a: 2 }] }, { a: 2 }],
  ])('a value goes to the server as it is when %s', async (_, field, v) => {
    expect((await validate(withField(field), { v })).args).toEqual({ v });
  });

  test('a value that fits no branch is told what each one wants', async () => {
    expect(await validate(withField({ anyOf: [{ const: 1 }, { const: 2 }] }), { v: 3 })).toEqual({
      problem: expect.stringMatching(/^v: .*expected 1, or .*expected 2$/),
    });
  });

  test('a mistake in an optional value is named with its path', async () => {
    expect(await validate(input, { page: { size: 'many' } })).toEqual({
      problem: expect.stringMatching(/page\.size.*expected number/),
    });
  });
});

describe("a server's schema", () => {
  const behindReference = (target) => ({
    properties: { n: integer, v: { $ref: '#/components/v' } },
    components: { v: target },
  });

  test.each([
    ['names fields', { properties: { n: integer }, patternProperties: { '^(a+)+$': string } }],
    ['is behind a reference', behindReference({ ...string, pattern: '^(a+)+$' })],
  ])('has no regular expression run that %s', async (_, schema) => {
    const tested = jest.spyOn(RegExp.prototype, 'test');
    const { args } = await validate(inputFor(schema), { n: '1', v: 'aa!' });
    const sources = tested.mock.contexts.map(({ source }) => source);
    tested.mockRestore();
    expect(args).toEqual({ n: 1, v: 'aa!' });
    expect(sources).not.toContain('^(a+)+$');
  });

  test.each([
    ["OpenAPI's nullable", behindReference({ nullable: true })],
    ['a bound of draft 4', behindReference({ minimum: 0, exclusiveMinimum: true })],
    ['a bound that is text', object({ n: integer, v: { minimum: '1' } })],
    ["a pattern of Python's", object({ n: integer }, { patternProperties: { '(?P<x>a)': string } })],
    ['a reference to another document', object({ n: integer, v: { $ref: 'other.json#/v' } })],
  ])('is still checked when it has %s', async (_, schema) => {
    expect((await validate(inputFor(schema), { n: 'many' })).problem).toMatch(/^n: /);
  });

  test('does not have a field that a pattern names taken for an additional one', async () => {
    const schema = object({}, { patternProperties: { '^x-': string }, additionalProperties: integer });
    expect((await validate(inputFor(schema), { 'x-id': '5' })).args).toEqual({ 'x-id': '5' });
  });
});
