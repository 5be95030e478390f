import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod/v3';
import { money, waitForEvent } from '../../src';
import { validate } from '../../src/activities/tool/arguments';
import { checkEvent } from '../../src/activities/tool/check-event';
import { plainIssue } from '../../src/activities/tool/plain-issues';
import { moneyOfAmount } from '../../src/agent/money';
import { bundled } from '../support/bundled';
import { play, spyTool } from '../support/play';

const { type } = bundled('arktype', ['type']);
const dollars = money({ currency: 'USD', unit: 'minor' });
const object = (properties, more = {}) => ({ type: 'object', properties, ...more });
const integer = { type: 'integer' };
const toolWith = (input) => spyTool('pay', 'write', undefined, { input });
const check = (input, args, wording?) => validate(toolWith(input).definition.input, args, wording);

const libraries = {
  valibot: {
    input: toStandardJsonSchema(
      v.object({
        cents: v.pipe(v.number(), v.maxValue(500), v.metadata(dollars)),
        to: v.optional(v.pipe(v.string(), v.email())),
        rows: v.optional(v.nullable(v.array(v.object({ urgent: v.boolean() })))),
      }),
    ),
    list: toStandardJsonSchema(v.array(v.number())),
    tenant: toStandardJsonSchema(v.object({ tenant: v.picklist(['acme', 'globex']) })),
  },
  ArkType: {
    input: type({
      cents: type('number <= 500').configure(dollars),
      'to?': 'string.email',
      'rows?': type({ urgent: 'boolean' }).array().or('null'),
    }),
    list: type('number[]'),
    tenant: type({ tenant: "'acme' | 'globex'" }),
  },
  'JSON Schema': {
    input: object(
      {
        cents: { type: 'number', maximum: 500, ...dollars },
        to: { type: 'string', format: 'email' },
        rows: { type: ['array', 'null'], items: object({ urgent: { type: 'boolean' } }) },
      },
      { required: ['cents'] },
    ),
    list: { type: 'array', items: { type: 'number' } },
    tenant: object({ tenant: { enum: ['acme', 'globex'] } }),
  },
};

describe.each(Object.entries(libraries))('with %s', (_, { input, list, tenant }) => {
  test('the model is shown the schema, hears of a mistake, and has its slips repaired', async () => {
    const pay = toolWith(input);
    const { results, requests } = await play({ tools: [pay] }, [
      { tool: 'pay', args: { cents: 900 } },
      { tool: 'pay', args: { cents: '250', to: null, rows: '[{"urgent":"true"}]' } },
      'done',
    ]);
    expect(requests[0].tools[0].parameters).toMatchObject({ type: 'object', required: ['cents'] });
    expect(JSON.stringify(requests[0].tools)).not.toMatch(/x-money|\$schema/);
    expect(results[0]).toMatch(/cents: .*500/);
    expect(pay.calls).toEqual([{ cents: 250, rows: [{ urgent: true }] }]);
  });

  test.each([
    [{}, 'cents: Fill this in.'],
    [{ cents: 900 }, 'cents: This must be at most 500.'],
    [{ cents: 1, rows: [{ urgent: 3 }] }, 'rows[0].urgent: The tool does not accept this.'],
    [{ cents: 1, to: 'nobody' }, 'to: This must be an email address.'],
  ])('a person who edits %j gets plain words', async (args, problem) => {
    expect(await check(input, args, plainIssue)).toEqual({ problem });
  });

  test('an amount is known as money', () => {
    expect(moneyOfAmount(5, { cents: 5 }, toolWith(input).parameters)).toEqual(dollars['x-money']);
  });

  test('an answer is checked, whether or not it is an object', async () => {
    const answers = (...all) => all.map((args) => ({ tool: 'final_answer', args }));
    expect((await play({ output: input }, answers({ cents: 900 }, { cents: 5 }))).output).toEqual({ cents: 5 });
    expect((await play({ output: list }, answers({ value: ['x'] }, { value: ['2'] }))).output).toEqual([2]);
  });

  test("an event's payload is checked", async () => {
    const tool = waitForEvent({ name: 'paid', description: '', input, event: () => 'paid', payload: input });
    const agents = { find: () => ({ tools: new Map([['paid', tool]]) }) };
    const hear = (payload) => checkEvent(agents, { tool: 'paid', payload, maxBytes: 1000 });
    expect(await hear({ cents: 900 })).toEqual({ problem: expect.stringMatching(/cents: .*500/) });
    expect(await hear({ cents: 5 })).toEqual({ content: expect.stringContaining('{"cents":5}') });
  });

  test('a context is checked, and a failure names none of the allowed values', async () => {
    const run = (name) => play({ context: tenant }, ['done'], { context: { tenant: name } });
    const { message } = await run('initech');
    expect(message).toContain('context.tenant: ');
    expect(message).not.toMatch(/acme|globex/);
    expect((await run('acme')).status).toBe('completed');
  });
});

test("a library's defaults, transforms and own checks hold", async () => {
  const input = toStandardJsonSchema(
    v.object({
      id: v.pipe(
        v.string(),
        v.trim(),
        v.check((id) => id !== '0', 'No such order.'),
      ),
      cents: v.pipe(
        v.number(),
        v.transform((amount) => amount * 100),
      ),
      note: v.optional(v.string(), 'none'),
    }),
  );
  const pay = toolWith(input);
  await play({ tools: [pay] }, [{ tool: 'pay', args: { id: ' 7', cents: 2 } }, 'done']);
  expect(pay.calls).toEqual([{ id: '7', cents: 200, note: 'none' }]);
  for (const wording of [undefined, plainIssue])
    expect(await check(input, { id: '0', cents: 2 }, wording)).toEqual({ problem: 'id: No such order.' });
});

test('plain JSON Schema has its defaults filled in, before a person is asked', async () => {
  const row = object({ count: { ...integer, default: 1 }, tags: { default: [] } });
  const input = object(
    {
      rows: { type: 'array', items: { $ref: '#/$defs/row' } },
      note: { type: ['string', 'null'], default: 'none' },
      via: { oneOf: [{ allOf: [{ $ref: '#/$defs/row' }], required: ['card'] }, { required: ['bank'] }] },
    },
    { $defs: { row }, allOf: [object({ urgent: { default: false } })] },
  );
  const pay = spyTool('pay', 'write', undefined, { input, needsApproval: true });
  const args = { rows: [{}, { count: '0' }], note: null, via: { bank: 'b' } };
  const { approvals } = await play({ tools: [pay] }, [{ tool: 'pay', args }, 'done'], {
    decisions: [{ type: 'approve' }],
  });
  const filled = { ...args, rows: [1, 0].map((count) => ({ count, tags: [] })), urgent: false };
  expect([approvals[0].args, pay.calls]).toEqual([filled, [filled]]);
  const { rows } = (await check(input, args)).input;
  expect(rows[0].tags).not.toBe(rows[1].tags);
});

test('a program with only zod schemas loads neither Ajv nor the search', () => {
  const program = `
    const { defineTool } = require('./dist');
    defineTool({ name: 'a', description: '', input: require('zod').object({}), run() {} });
    console.log(Object.keys(require.cache).filter((file) => /node_modules.(ajv|minisearch)/.test(file)).length);`;
  expect(execFileSync(process.execPath, ['-e', program], { cwd: join(__dirname, '../..') }).toString()).toMatch(/^0\n/);
});

test('zod mini is taken too', async () => {
  expect((await check(mini.object({ n: mini.number() }), { n: '2' })).input).toEqual({ n: 2 });
});

test.each([
  ['a bound with no type', object({ n: { minimum: 5 } }), { n: 1 }, { n: 5 }],
  ['a required field that is not described', object({}, { required: ['constructor'] }), {}, { constructor: 1 }],
  ['a closed object', object({}, { additionalProperties: false }), { n: 1 }, {}],
  ['a condition', object({}, { if: { required: ['a'] }, then: { required: ['b'] } }), { a: 1 }, { a: 1, b: 1 }],
  ['a pattern', object({ s: { type: 'string', pattern: '^\\d+$' } }), { s: 'x' }, { s: '1' }],
  ['a multiple', object({ n: { multipleOf: 0.01 } }), { n: 0.001 }, { n: 19.99 }],
  ['only one of', object({ n: { oneOf: [{ type: 'string' }, integer, { type: 'number' }] } }), { n: 1 }, { n: 1.5 }],
  ['a tuple of draft 7', object({ t: { items: [integer] } }), { t: ['x'] }, { t: [1] }],
  ['a tuple', object({ t: { prefixItems: [integer] } }), { t: ['x'] }, { t: [1] }],
  [
    'a union behind a reference',
    object(
      { 'a/b': { $ref: '#/$defs/a b' } },
      { $id: 'urn:shop:pay', $defs: { 'a b': { anyOf: [integer, { const: 'all' }] } } },
    ),
    { 'a/b': 'x' },
    { 'a/b': 'all' },
  ],
])('plain JSON Schema enforces %s', async (_, input, bad, good) => {
  expect(await check(input, bad)).toEqual({ problem: expect.stringMatching(/expected|must|Unrecognized|Invalid/) });
  expect((await check(input, good)).input).toEqual(good);
});

test('the references of an answer that is no object still lead to their targets', async () => {
  const output = { type: 'array', items: { anyOf: [{ $ref: '#' }, { $ref: '#/$defs/n' }] }, $defs: { n: integer } };
  const { requests } = await play({ output }, [{ tool: 'final_answer', args: { value: [] } }]);
  const shown = requests[0].tools[0].parameters;
  expect((await check(shown, { value: [1, ['2']] })).input).toEqual({ value: [1, [2]] });
});

test.each([
  [v.object({}), /input of tool "pay": this valibot schema gives no JSON Schema.*toStandardJsonSchema/],
  [z3.object({}), /write it with zod 4/],
  [toStandardJsonSchema(v.object({ at: v.date() })), /"date" schema cannot be converted/],
  [{ id: z.string() }, /input: expected a schema/],
  [object({ id: z.string() }), /"id" is a library's schema/],
  [object({ id: 'string' }), /input of tool "pay": .*properties.id must be object/],
  [object({ id: { type: 'text' } }), /input of tool "pay": .*text/],
  [object({ id: { $ref: '#/$defs/id' } }), /resolve reference #\/\$defs\/id/],
  [type('string'), /root must be an object/],
])('a schema that cannot work is refused at once, case %#', (input, message) => {
  expect(() => toolWith(input)).toThrow(message);
});
