import fc from 'fast-check';
import { z } from 'zod';
import { parseArguments } from '../../../src/activities/tool/arguments';
import { parseJson } from '../../../src/activities/tool/json';
import { meantName } from '../../../src/activities/tool/repairs';
import { jsonObject } from '../../../src/cli/parsers';
import { inputFor } from '../../../src/tools/mcp/schema';
import { play, spyTool } from '../../support/play';

async function callWith(input, args, tool = 'pay') {
  const pay = spyTool('pay', 'write', undefined, { input });
  const { results } = await play({ tools: [pay] }, [{ tool, args }, 'done']);
  return { ran: pay.calls, told: results[0] };
}

const withField = (v) => z.object({ v });

describe('a value that the schema refuses', () => {
  test.each([
    [z.int(), '250', 250],
    [z.number(), '-1.5e3', -1500],
    [z.literal([1, 2]), '2', 2],
    [z.boolean(), 'False', false],
    [z.number().nullable(), '3', 3],
    [z.union([z.number(), z.literal('all')]), '3', 3],
    [z.array(z.object({ n: z.int() })), '[{"n":"1"}]', [{ n: 1 }]],
    [z.union([z.string(), z.number()]), '3', '3'],
  ])('is read for its one meaning, case %#', async (field, v, meant) => {
    expect((await callWith(withField(field), { v })).ran).toEqual([{ v: meant }]);
  });

  test.each([
    ...['', ' ', '007', '0x10', '1,000', '1e999', '5 USD', true].map((v) => [v, z.number()]),
    ...['', 'yes', '1', 0].map((v) => [v, z.boolean()]),
    ['1.5', z.int()],
    [1.1, z.string()],
  ])('is not guessed at: %j', async (v, field) => {
    expect(await callWith(withField(field), { v })).toEqual({ ran: [], told: expect.stringMatching(/invalid_arg/) });
  });

  test('is repaired for an MCP tool too', async () => {
    const input = inputFor({ type: 'object', properties: { n: { type: 'integer' }, on: { type: 'boolean' } } });
    expect((await callWith(input, { n: '2', on: 'true' })).ran).toEqual([{ n: 2, on: true }]);
  });
});

test('raw control characters in a string are kept', async () => {
  const { ran } = await callWith(withField(z.string()), '{\n\t"v": "a\tb\n\\\\\r\\"\u0001"}');
  expect(ran).toEqual([{ v: 'a\tb\n\\\r"\u0001' }]);
});

test('valid JSON is read as JSON.parse reads it', () => {
  const leaf = fc.oneof(fc.string({ unit: 'binary' }), fc.string(), fc.double({ min: -9e15, max: 9e15, noNaN: true }));
  const texts = fc.dictionary(fc.string(), fc.oneof(leaf, fc.array(leaf))).map((value) => JSON.stringify(value));
  fc.assert(
    fc.property(texts, (text) => expect(parseJson(text)).toEqual(JSON.parse(text))),
    { seed: 1 },
  );
});

describe('a tool name', () => {
  const names = ['get_order', 'getUser', 'get_user'];
  test.each([
    ['functions.get_order', 'get_order'],
    ['functions.get_order:0', 'get_order'],
    ['get_order<|channel|>commentary', 'get_order'],
    ['GetOrder', 'get_order'],
    ['default_api.getUser', 'getUser'],
    ['GETUSER', undefined],
    ['get_orders', undefined],
    ['shop.get_order', undefined],
  ])('%s means %s', (given, meant) => expect(meantName(given, names)).toBe(meant));

  test('is not repaired into a tool that is hidden, or away from one', async () => {
    const tools = [spyTool('pay', 'write'), spyTool('Pay', 'write')];
    const script = [[{ tool: 'Pay' }, { tool: 'functions.Pay' }], 'done'];
    const { results } = await play({ tools }, script, { allowTools: ['pay'] });
    expect(tools.flatMap(({ calls }) => calls)).toEqual([]);
    expect(results).toEqual(Array(2).fill(expect.stringContaining('unknown_tool')));
  });
});

describe('an integer past 2^53', () => {
  const ID = '7310459922018475013';

  test.each([z.string(), z.union([z.number(), z.string()]), z.unknown()])('keeps its digits as text', async (field) => {
    expect((await callWith(withField(field), `{"v":${ID}}`)).ran).toEqual([{ v: ID }]);
  });

  test.each([
    ['a number field', z.number(), `{"v":${ID}}`],
    ['a number field, in quotes', z.number(), `{"v":"${ID}"}`],
    ['a field that coerces', z.coerce.number(), `{"v":${ID}}`],
    ['a list in quotes', z.array(z.number()), `{"v":"[${ID}]"}`],
    ['arguments that were encoded twice', z.number(), JSON.stringify(`{"v":${ID}}`)],
    ['digits that a server has rounded', z.unknown(), `{"v":${Number(ID)}}`],
  ])('does not run in %s', async (_, field, args) => {
    expect(await callWith(withField(field), args)).toEqual({ ran: [], told: expect.stringContaining('2^53') });
  });

  test('is refused in arguments that came as an object', () => {
    expect(parseArguments({ v: [Number(ID)] })).toEqual({ problem: expect.stringContaining('2^53') });
  });

  test('never reaches a tool as other digits', () => {
    const check = (id) => {
      const { args } = parseArguments(`{"v":${id}}`);
      expect(String(args?.v ?? id)).toBe(String(id));
    };
    fc.assert(fc.property(fc.bigInt({ min: -(2n ** 64n), max: 2n ** 64n }), check), { seed: 1, numRuns: 2_000 });
  });

  test('is not confused with a round number, or the largest safe one', async () => {
    const { ran } = await callWith(withField(z.array(z.number())), '{"v":[6.02e23,9007199254740991]}');
    expect(ran).toEqual([{ v: [6.02e23, Number.MAX_SAFE_INTEGER] }]);
  });

  test.each([`{"v":${ID}}`, { tool: 'final_answer', args: `{"v":${ID}}` }])(
    'is kept in the answer %j',
    async (reply) => {
      const { output } = await play({ output: withField(z.union([z.number(), z.string()])) }, [reply]);
      expect(output).toEqual({ v: ID });
    },
  );

  test("does not run in a person's edit", async () => {
    const pay = spyTool('pay', 'write', undefined, { needsApproval: true });
    const decisions = [
      { type: 'edit', args: { v: Number(ID) } },
      { type: 'edit', args: { v: ID } },
    ];
    await play({ tools: [pay] }, [{ tool: 'pay' }, 'done'], { decisions });
    expect(pay.calls).toEqual([{ v: ID }]);
  });

  test('needs quotes in a flag', () => {
    expect(() => jsonObject(`{"v":${ID}}`)).toThrow('write it in quotes');
    expect(jsonObject(`{"v":"${ID}"}`)).toEqual({ v: ID });
  });
});
