import { join } from 'node:path';
import { compile, errorsIn } from '../support/declarations';

const root = join(__dirname, '../..');

const PROGRAM = `
import { tool as langChainTool } from '@langchain/core/tools';
import { toJsonSchema } from '@langchain/core/utils/json_schema';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import * as ai6 from 'ai';
import * as ai7 from 'ai-7';
import { type } from 'arktype';
import { type Agent, type AgentDefinition, defineAgent, defineTool, fromTool, money, openai, waitForEvent } from 'holdfast';
import * as v from 'valibot';
import { z } from 'zod';

type Same<A, B> = 0 extends 1 & A ? false : [A, B] extends [B, A] ? true : false;
declare const is: <Wanted>() => <Found>(found: Found, ...differs: Same<Found, Wanted> extends true ? [] : [never]) => string;
declare const answerOf: <Output>(agent: Agent<Output>) => Output;
type Order = { id: string; cents?: number };
const isOrder = is<Order>();
const named = { name: 'pay', description: '' };
const agent = { name: 'a', instructions: '', model: openai('m') };
const dollars = money({ currency: 'USD', unit: 'minor' });

const zod = z.object({ id: z.string(), cents: z.number().optional() });
const valibot = toStandardJsonSchema(v.object({ id: v.string(), cents: v.optional(v.pipe(v.number(), v.metadata(dollars))) }));
const ark = type({ id: 'string', 'cents?': type('number').configure({ description: 'Cents', ...dollars }) });
const json = { type: 'object', properties: { id: { type: 'string' }, cents: { type: 'integer', ...dollars } }, required: ['id'] } as const;
${['zod', 'valibot', 'ark', 'json']
  .map(
    (schema) => `
defineTool({ ...named, input: ${schema}, key: (args) => isOrder(args), compare: (args) => isOrder(args), run: (args) => isOrder(args) });
waitForEvent({ ...named, input: ${schema}, payload: ${schema}, event: (args) => isOrder(args) });
isOrder(answerOf(defineAgent({ ...agent, output: ${schema}, onEnd: (end) => end.status === 'completed' && isOrder(end.output) })));`,
  )
  .join('')}
defineAgent({ ...agent, context: valibot, instructions: (context) => isOrder(context) });
defineAgent({ ...agent, context: json });
is<string>()(answerOf(defineAgent(agent)));
is<('a' | 'b')[]>()(answerOf(defineAgent({ ...agent, output: { type: 'array', items: { enum: ['a', 'b'] } } })));
defineTool({ ...named, input: { type: 'object', properties: { id: { type: 'string' } } }, run: ({ id }) => is<string | undefined>()(id) });
defineTool({ ...named, input: { type: 'object', properties: { n: { type: 'number', default: 1 } } },
  compare: ({ n }) => is<number | undefined>()(n), run: ({ n }) => is<number>()(n) });
declare const loaded: Record<string, unknown>;
defineTool({ ...named, input: loaded, run: (args) => is<unknown>()(args) });
is<unknown>()(answerOf(defineAgent({ ...agent, output: loaded })));

// Code that is generic over zod schemas.
export const read = <Input extends z.ZodType>(input: Input, run: (args: z.output<Input>) => string) => defineTool({ ...named, input, run });
export const answering = <Output>(output: z.ZodType<Output>): Agent<Output> => defineAgent({ ...agent, output });
export const defining = <Output>(definition: AgentDefinition<Output>): Agent<Output> => defineAgent(definition);
isOrder(answerOf(defineAgent<Order>({ ...agent, output: zod })));

${['ai6', 'ai7']
  .map(
    (ai) => `
fromTool(${ai}.tool({ inputSchema: zod, execute: async ({ id }) => id }), { name: 'pay', key: (args) => isOrder(args) });
const of_${ai} = ${ai}.tool({ inputSchema: ${ai}.jsonSchema<Order>({}), execute: () => 1 });
fromTool(of_${ai}, { name: 'pay', needsApproval: (args) => !isOrder(args) });`,
  )
  .join('')}
const structured = langChainTool(({ id }) => id, { name: 'pay', schema: zod });
fromTool(structured, { key: (args) => isOrder(args), jsonSchema: toJsonSchema(structured.schema) });
fromTool(langChainTool((text) => text, { name: 'pay', schema: z.string() }), { key: (text) => is<string | undefined>()(text) });
// @ts-expect-error
fromTool(structured, { key: (args) => args.order });
// @ts-expect-error
isOrder({ id: 1 });
`;

test("arguments and answers get their types from each kind of schema, and from other libraries' tools", () => {
  const program = compile([], { texts: new Map([[join(root, 'schemas.ts'), PROGRAM]]) });
  expect(errorsIn(program, join(root, 'dist'))).toEqual([]);
});
