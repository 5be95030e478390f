import fc from 'fast-check';
import { z } from 'zod';
import { defineAgent, openai, ToolError } from '../../../src';
import { testRun } from '../../../src/testing';
import { completion, failure, startModelServer } from '../../support/model-server';
import { spyTool } from '../../support/play';

let server;
beforeAll(async () => (server = await startModelServer()));
afterAll(() => server.close());

const oneOf = fc.constantFrom;
const mostly = (usual, rare) => fc.oneof({ weight: 4, arbitrary: usual }, { weight: 1, arbitrary: rare });
const junk = fc.oneof(fc.string({ unit: 'binary' }), oneOf('', '\ud83d', '{"n":1', '```json\n{}\n```', 'null'));
const toolCall = fc.record({
  id: fc.oneof(oneOf('', 'same', undefined), junk),
  type: fc.constant('function'),
  function: fc.record({
    name: mostly(oneOf('look', 'put', 'pay', 'pay', 'final_answer'), junk),
    arguments: mostly(
      fc.nat(3).map((n) => JSON.stringify({ n })),
      fc.oneof(junk, fc.json(), fc.jsonValue()),
    ),
  }),
});
const message = fc.record({
  content: fc.oneof(
    fc.constant(null),
    junk,
    junk.map((text) => [{ type: 'text', text }]),
  ),
  tool_calls: mostly(fc.array(toolCall, { minLength: 1, maxLength: 5 }), oneOf(undefined, null, [])),
});
const reply = mostly(
  fc.tuple(message, mostly(oneOf('stop', 'tool_calls', null), oneOf('length'))).map((parts) => completion(...parts)),
  oneOf(
    failure(500),
    failure(429, {}, { 'retry-after': '1' }),
    failure(400, { code: 'tool_use_failed' }),
    failure(400, { code: 'context_length_exceeded' }),
    failure(401),
    { body: '<html>' },
    { body: { choices: [] } },
  ),
);
const outcome = mostly(
  oneOf(
    () => 'ok',
    () => undefined,
    () => 10n,
    () => '😀'.repeat(40_000),
  ),
  oneOf('not_found', 'transient', 'timeout', 'rate_limited').map(
    (kind) => () => Promise.reject(new ToolError(kind, 'No.')),
  ),
);
const scene = fc.record({
  replies: fc.array(reply, { minLength: 1, maxLength: 12 }),
  outcomes: fc.array(outcome, { minLength: 1 }),
  decisions: fc.array(
    oneOf({ type: 'approve' }, { type: 'reject' }, { type: 'edit', args: { n: 0 } }, { type: 'edit', args: 1 }),
  ),
  faults: fc.array(fc.record({ tool: oneOf('look', 'put', 'pay', undefined), type: oneOf('lost_worker', 'timeout') }), {
    maxLength: 2,
  }),
  limits: fc.record({ modelCalls: fc.nat(10), toolCalls: fc.nat(12), perTool: fc.record({ pay: fc.nat(4) }) }),
  onLimit: oneOf('answer', 'stop', 'fail'),
  output: oneOf(undefined, z.object({ n: z.number() })),
});

test('whatever models and tools do, a run ends within its limits and every request is valid', async () => {
  const endings = new Set();
  const holds = async ({ replies, outcomes, output, ...options }) => {
    const actions = new Set();
    let served = 0;
    let runs = 0;
    const act = (_, { idempotencyKey }) => (actions.add(idempotencyKey), outcomes[runs++ % outcomes.length]());
    const input = z.object({ n: z.number() });
    const pay = spyTool('pay', 'write', act, { input, needsApproval: ({ n }) => n === 3 });
    const tools = [spyTool('look', 'read', act, { input }), spyTool('put', 'idempotent', act, { input }), pay];
    const seen = [1, 2].map(() => server.add(() => replies[served++ % replies.length]));
    const [model, ...fallbacks] = seen.map(({ name }) => openai(name, { baseURL: server.url }));

    const ending = await testRun(
      defineAgent({ name: 'a', instructions: 'Do it.', model, fallbacks, tools, output }),
      'Go.',
      options,
    );
    const { limits } = options;
    const answered = Array.from({ length: served }, (_, n) => replies[n % replies.length]).filter(
      ({ body }) => body.choices?.length,
    );
    endings.add(ending.code ?? ending.reason ?? ending.status);
    expect(seen.flatMap(({ faults }) => faults)).toEqual([]);
    expect(ending.code).not.toBe('agent_code_failed');
    expect(answered.length).toBeLessThanOrEqual(ending.usage.modelCalls);
    expect(ending.usage.modelCalls).toBeLessThanOrEqual(limits.modelCalls);
    expect(actions.size).toBeLessThanOrEqual(limits.toolCalls);
    expect(pay.calls.length).toBeLessThanOrEqual(limits.perTool.pay);
  };
  await fc.assert(fc.asyncProperty(scene, holds), { seed: 20_261, numRuns: 250 });
  expect([...endings]).toEqual(
    expect.arrayContaining(['completed', 'model_calls', 'tool_calls', 'limit_exceeded', 'model_failed', 'parse_error']),
  );
});
