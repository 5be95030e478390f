import { z } from 'zod';
import { agentTool, defineAgent, defineTool } from '../../src';
import type { AgentClient } from '../../src/client';
import { scriptedModel, testRun } from '../../src/testing';

const ofTenant = z.object({ tenant: z.string() });
const whoami = defineTool({
  name: 'whoami',
  description: '',
  input: z.object({}),
  effect: 'read',
  run: (_, { context }) => context,
});
const agentWith = (context: z.ZodType, model = scriptedModel(['Done.'])) =>
  defineAgent({ name: 'support', instructions: '', context, model, tools: [whoami] });

test.each([
  ['is missing', ofTenant, undefined, /context\.tenant: .*expected string/],
  ['has another type', ofTenant, { tenant: 7 }, /context\.tenant: .*expected string/],
  ['would be trimmed', z.object({ tenant: z.string().trim() }), { tenant: ' a' }, /context\.tenant: .*would change/],
  [
    'would be coerced',
    z.object({ ids: z.array(z.coerce.number()) }),
    { ids: ['1'] },
    /context\.ids\.0: .*would change/,
  ],
  ['fails a slow check', ofTenant.refine(async () => false, 'closed'), { tenant: 'a' }, /context: closed/],
])('a run whose context %s fails before its first request', async (_, schema, context, message) => {
  const model = scriptedModel(['Done.']);
  const run = await testRun(agentWith(schema, model), 'Go.', { context });
  expect(run).toMatchObject({ status: 'failed', code: 'invalid_input', message: expect.stringMatching(message) });
  expect(model.requests).toEqual([]);
});

test.each([
  ['an enum', z.object({ tenant: z.enum(['acme', 'globex']) })],
  ['a literal', z.object({ tenant: z.literal('acme') })],
  ['a pattern', z.object({ tenant: z.string().regex(/^(acme|globex)$/) })],
  ['a prefix', z.object({ tenant: z.string().startsWith('acme') })],
  ['a union', z.object({ tenant: z.union([z.literal('acme'), z.literal('globex')]) })],
  [
    'a discriminated union',
    z.discriminatedUnion('tenant', [
      z.object({ tenant: z.literal('acme') }),
      z.object({ tenant: z.literal('globex') }),
    ]),
  ],
])('the failure names the field and none of the values that %s allows', async (_, schema) => {
  const run = await testRun(agentWith(schema), 'Go.', { context: { tenant: 'initech' } });
  expect(run).toMatchObject({ code: 'invalid_input', message: expect.stringContaining('context.tenant: ') });
  expect(run).toMatchObject({ message: expect.not.stringMatching(/acme|globex/) });
});

test('a tool gets the context as it was given, with fields that the schema does not name', async () => {
  const model = scriptedModel([{ tool: 'whoami' }, 'Done.']);
  const context = { tenant: 'acme', user: { id: 1 } };
  await testRun(agentWith(ofTenant, model), 'Go.', { context });
  expect(JSON.parse(model.requests[1]!.messages.at(-1)!.content)).toEqual(context);
});

test("a sub-agent's schema fails its caller before the first request, unless the run cannot call it", async () => {
  const model = scriptedModel(['Done.']);
  const tools = [whoami, agentTool(agentWith(ofTenant), { description: '' })];
  const caller = defineAgent({ name: 'caller', instructions: '', model, tools });
  expect(await testRun(caller, 'Go.')).toMatchObject({ message: expect.stringMatching(/context\.tenant.*sub-agent/) });
  expect(model.requests).toEqual([]);
  expect(await testRun(caller, 'Go.', { allowTools: ['whoami'] })).toMatchObject({ status: 'completed' });
});

test.each([
  ['default', z.string().default('acme')],
  ['catch', z.string().catch('acme')],
  ['transform', z.array(z.string().transform(Number))],
  ['preprocess', z.preprocess(String, z.string())],
])('a schema with a %s is refused when the agent is defined', (_, tenant) => {
  expect(() => agentWith(z.object({ tenant }))).toThrow(/context: the schema only checks/);
});

test('the schema types the instructions, the hooks, the budget and the start of a run', async () => {
  const model = scriptedModel(['Done.']);
  const agent = defineAgent({
    name: 'support',
    context: ofTenant,
    instructions: ({ tenant }) => tenant.toUpperCase(),
    budget: { by: ({ tenant }) => tenant.toLowerCase(), tokens: 100_000, per: 'day' },
    authorize: ({ by }, _, { context }) => by?.endsWith(context.tenant) ?? false,
    // @ts-expect-error The schema has no such field.
    onApproval: (_, { context }) => context.tennant,
    model,
  });
  // @ts-expect-error A tenant is text.
  void ((client: AgentClient) => client.start<typeof agent>('support', 'Go.', { context: { tenant: 7 } }));
  void ((client: AgentClient) => client.start<typeof agent>('support', 'Go.', { context: { tenant: 'a', more: 1 } }));
  await testRun(agent, 'Go.', { context: { tenant: 'acme' } });
  expect(model.requests[0]!.instructions).toBe('ACME');
});
