import { z } from 'zod';
import { changesOf } from '../../console/edit/changes';
import { readNumber, shownNumber, typedNumber } from '../../console/edit/numbers';
import { money } from '../../src';
import { plainIssue } from '../../src/activities/tool/plain-issues';
import { toJsonSchema } from '../../src/agent/schema/read';

const USD = money({ currency: 'USD', unit: 'minor' });
const SCHEMAS = {
  cents: z.int().positive().max(500_000).meta(USD),
  dollars: z.number().meta(money({ currency: 'USD', unit: 'major' })),
  fils: z.int().meta(money({ currency: 'KWD', unit: 'minor' })),
  whole: z.int(),
  number: z.number(),
};
const schemaOf = (name) => toJsonSchema(name, SCHEMAS[name]);

test.each([
  ['cents', '120.00', 12_000],
  ['cents', '$120', 12_000],
  ['cents', 'USD 19.99', 1_999],
  ['cents', '1.1', 110],
  ['dollars', '12.50', 12.5],
  ['fils', '1.005', 1_005],
  ['whole', '-7', -7],
  ['number', '0.125', 0.125],
])('a field of %s reads %j as %d', (name, text, value) => expect(readNumber(text, schemaOf(name))).toBe(value));

test.each([
  ['cents', '1,000', 'comma'],
  ['dollars', '12,50', 'comma'],
  ['dollars', '1.000', 'at most 2 digits'],
  ['cents', '€120', 'only a number'],
  ['cents', '1 000', 'only a number'],
  ['cents', '0', 'more than $0.00'],
  ['cents', '5000.01', 'at most $5,000.00'],
  ['whole', '120.00', 'whole number'],
  ['whole', '$120', 'only a number'],
  ['whole', '9007199254740993', 'too many digits'],
  ['number', '1e3', 'only a number'],
  ['number', '0x10', 'only a number'],
])('a field of %s refuses %j', (name, text, why) => expect(readNumber(text, schemaOf(name))).toContain(why));

test('a sum is shown in major units, and never rounded', () => {
  expect(shownNumber(123_456, schemaOf('cents'))).toBe('$1,234.56');
  expect(typedNumber(123_450, schemaOf('cents'))).toBe('1234.50');
  expect(shownNumber(12.345, schemaOf('dollars'))).toBe('$12.345');
});

test('money needs a real currency, and decimals where a minor unit has no usual size', () => {
  expect(() => money({ currency: 'dollar', unit: 'major' })).toThrow('expected a code such as "USD"');
  expect(() => money({ currency: 'JPY', unit: 'minor' })).toThrow('how many `decimals`');
});

test('a change names its field, also in a group or a union', () => {
  const card = z.object({ kind: z.literal('card'), feeInCents: z.int().meta(USD).nullable() });
  const schema = toJsonSchema(
    '',
    z.object({ by: z.discriminatedUnion('kind', [z.object({ kind: z.literal('cash') }), card]) }),
  );
  const paid = (feeInCents) => ({ by: { kind: 'card', feeInCents } });
  expect(changesOf(paid(1), paid(2), schema)).toMatchObject([{ label: 'By › Fee', before: 1, after: 2 }]);
  expect(changesOf(paid(1), paid(1), schema)).toEqual([]);
});

test.each([
  [z.email(), 'x', 'This must be an email address.'],
  [z.string().min(3), 'x', 'This must have at least 3 characters.'],
  [z.string().regex(/^a/), 'x', 'This must be written in the form that the tool asks for.'],
  [z.string().refine(() => false), 'x', 'The tool does not accept this.'],
  [z.string().min(3, 'Longer, please'), 'x', 'Longer, please'],
  [z.string(), undefined, 'Fill this in.'],
])('schema %# refuses %j with %j', (schema, value, message) =>
  expect(schema.safeParse(value, { error: plainIssue }).error.issues[0].message).toBe(message),
);
