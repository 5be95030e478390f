import { ToolMessage } from '@langchain/core/messages';
import { DynamicStructuredTool, StructuredTool, tool as langChainTool } from '@langchain/core/tools';
import { toJsonSchema } from '@langchain/core/utils/json_schema';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { fromTool, ToolError } from '../../src';
import { guardsOf } from '../../src/activities/tool/guards';
import { bundled } from '../support/bundled';
import { play } from '../support/play';

const inCents = z.object({ amount: z.number().transform((dollars) => dollars * 100) });
const json = { type: 'object', properties: { amount: { type: 'number' } }, required: ['amount'] };
const context = { tenant: 'acme' };
const fail = (error) => () => Promise.reject(error);

const call = (theirs, options = {}, args: object = { amount: '2' }) =>
  play({ tools: [fromTool(theirs, { name: 'pay', ...options })] }, [{ tool: 'pay', args }, 'done'], { context });

describe.each(['ai', 'ai-7'])('a tool of %s', (name) => {
  const { tool, jsonSchema, zodSchema } = bundled(name, ['tool', 'jsonSchema', 'zodSchema']);
  const pay = (rest = {}) => tool({ description: 'Pays.', inputSchema: inCents, execute: (args) => args, ...rest });
  const doubling = {
    validate: ({ amount }) =>
      amount === 2 ? { success: true, value: { amount: 4 } } : { success: false, error: new Error('No.') },
  };

  test.each([
    ['zod', inCents, 200],
    ['zodSchema() of zod 3', zodSchema(z3.object({ amount: z3.number() })), 2],
    ['jsonSchema()', jsonSchema(json), 2],
    ['jsonSchema() with a validator', jsonSchema(json, doubling), 4],
    ['a lazy schema', () => zodSchema(inCents), 200],
  ])('with %s has its arguments repaired, and parsed once', async (_, inputSchema, amount) => {
    const { results, requests } = await call(pay({ inputSchema }));
    expect(requests[0].tools[0]).toMatchObject({ name: 'pay', description: 'Pays.', parameters: json });
    expect(results).toEqual([JSON.stringify({ amount })]);
  });

  test('with plain JSON Schema gets no defaults, as in its own library', async () => {
    const inputSchema = jsonSchema({ ...json, properties: { ...json.properties, note: { default: 'none' } } });
    expect((await call(pay({ inputSchema }))).results).toEqual(['{"amount":2}']);
  });

  test('gets the signal, the context and the idempotency key', async () => {
    const execute = jest.fn();
    await call(pay({ execute }));
    expect(execute.mock.calls[0][1]).toEqual({
      toolCallId: expect.stringMatching(/\w{8}/),
      abortSignal: expect.any(AbortSignal),
      messages: [],
      context,
      experimental_context: context,
    });
  });

  test('does not run with a context that its contextSchema refuses', async () => {
    const execute = jest.fn();
    const { results } = await call(pay({ execute, contextSchema: z.object({ token: z.string() }) }));
    expect([results[0], execute.mock.calls]).toEqual([expect.stringContaining('contextSchema'), []]);
  });

  test('gives the last value that it streams, through toModelOutput', async () => {
    async function* execute() {
      yield { state: 'paying' };
      yield { state: 'paid', card: 'hidden' };
    }
    const toModelOutput = ({ output }) => ({ type: 'text', value: output.state });
    expect((await call(pay({ execute, toModelOutput }))).results).toEqual(['paid']);
  });

  test('gives the files of its content as files', async () => {
    const data = Buffer.from('Paid in full').toString('base64');
    const file = name === 'ai' ? { type: 'file-data', data } : { type: 'file', data: { type: 'data', data } };
    const value = [
      { type: 'text', text: 'Receipt' },
      { ...file, mediaType: 'text/plain', filename: 'r.txt' },
    ];
    const { definition } = fromTool(pay({ toModelOutput: () => ({ type: 'content', value }) }), { name: 'pay' });
    expect({ ...(await definition.run({}, {})) }).toMatchObject({
      result: 'Receipt',
      files: [{ name: 'r.txt', data: Buffer.from('Paid in full') }],
    });
  });

  test.each([
    ['throws', { execute: fail(new Error('Bank down')) }],
    [
      'throws midway',
      {
        async *execute() {
          yield 'paying';
          throw new Error('Bank down');
        },
      },
    ],
    ['returns an MCP error', { execute: () => ({ isError: true, content: [{ type: 'text', text: 'Bank down' }] }) }],
    ['words its result as an error', { toModelOutput: () => ({ type: 'error-text', value: 'Bank down' }) }],
    ['cannot word its result', { toModelOutput: fail(new ToolError('failed', 'Bank down')) }],
  ])('is a write with an unknown outcome when it %s', async (_, rest) => {
    const { results, unknownOutcomes } = await call(pay(rest));
    expect([results[0], unknownOutcomes.length]).toEqual([expect.stringContaining('Bank down'), 1]);
  });

  const isLarge = async ({ amount }, options) => amount > 100 && options.context.tenant === 'acme';
  test.each([
    [true, undefined, 1, {}],
    [true, false, 1, {}],
    [true, () => false, 1, {}],
    [true, { approvers: 2 }, 1, { approvers: 2 }],
    [isLarge, false, 200, {}],
    [isLarge, () => false, 200, {}],
    [isLarge, () => ({ approvers: 2 }), 200, { approvers: 2 }],
    [isLarge, undefined, 1, undefined],
    [undefined, true, 1, {}],
    [undefined, undefined, 1, undefined],
  ])('needs an approval if either side says so, case %#', async (theirs, ours, amount, approval) => {
    const made = fromTool(pay({ needsApproval: theirs }), { name: 'pay', needsApproval: ours });
    expect((await guardsOf(made, { amount }, { runId: 'r', context })).approval).toEqual(approval);
  });

  test.each([
    [pay({ execute: undefined }), { name: 'pay' }, /fromTool "pay": it has no `execute`/],
    [pay(), undefined, /has no name/],
    [pay({ description: () => 'Pays.' }), { name: 'pay' }, /give `description`/],
    [pay({ inputSchema: jsonSchema(Promise.resolve(json)) }), { name: 'pay' }, /give it as `jsonSchema`/],
    [pay(), { name: 'pay', run() {} }, /`run` come from the tool/],
    [pay(), { name: 'pay', efect: 'read' }, /unknown option "efect"/],
    [undefined, undefined, /expected a tool of the AI SDK/],
  ])('that cannot work is refused at once, case %#', (theirs, options, message) => {
    expect(() => fromTool(theirs, options)).toThrow(message);
  });
});

describe('a tool of LangChain', () => {
  const fields = { name: 'pay', description: 'Pays.', schema: inCents };
  const echo = (args) => args;
  class Pay extends StructuredTool {
    name = 'pay';
    description = 'Pays.';
    schema = inCents;
    #fee = 1;
    async _call({ amount }) {
      return { amount: amount + this.#fee };
    }
  }

  test.each([
    ['tool()', langChainTool(echo, fields), 200],
    ['JSON Schema', langChainTool(echo, { ...fields, schema: json }), 2],
    ['DynamicStructuredTool', new DynamicStructuredTool({ ...fields, func: echo }), 200],
    ['a subclass', new Pay(), 201],
    [
      'an artifact',
      langChainTool((args) => [args, 'hidden'], { ...fields, responseFormat: 'content_and_artifact' }),
      200,
    ],
  ])('made with %s has its arguments repaired, and parsed once', async (_, theirs, amount) => {
    expect(fromTool(theirs)).toMatchObject({ name: 'pay', description: 'Pays.', policy: { effect: 'write' } });
    expect((await call(theirs)).results).toEqual([JSON.stringify({ amount })]);
  });

  test('can take a string', async () => {
    const theirs = langChainTool((text) => `Paid ${text}`, { name: 'pay', schema: z.string() });
    const key = jest.fn(echo);
    expect((await call(theirs, { key }, { input: 'A-1' })).results).toEqual(['Paid A-1']);
    expect(key.mock.calls[0][0]).toBe('A-1');
  });

  test('with zod 3 needs its JSON Schema', async () => {
    const theirs = langChainTool(echo, { ...fields, schema: z3.object({ amount: z3.number() }) });
    expect(() => fromTool(theirs)).toThrow('jsonSchema: toJsonSchema(tool.schema)');
    expect((await call(theirs, { jsonSchema: toJsonSchema(theirs.schema) })).results).toEqual(['{"amount":2}']);
  });

  test('gets the signal, the context and the idempotency key, and its callbacks run', async () => {
    const [func, handleToolEnd] = [jest.fn(() => 'ok'), jest.fn()];
    await call(langChainTool(func, { ...fields, callbacks: [{ handleToolEnd, awaitHandlers: true }] }));
    const [, config] = func.mock.calls[0];
    expect(config).toMatchObject({ signal: expect.any(AbortSignal), context, toolCall: { id: config.toolCallId } });
    expect([config.toolCallId, handleToolEnd.mock.calls.length]).toEqual([expect.stringMatching(/\w{8}/), 1]);
  });

  test.each([
    ['throws', fail(new Error('Bank down')), 1],
    [
      'returns an error message',
      () => new ToolMessage({ status: 'error', content: 'Bank down', tool_call_id: '1' }),
      1,
    ],
    ['refuses', fail(new ToolError('failed', 'Bank down')), 0],
  ])('is not done when it %s', async (_, func, unknown) => {
    const { results, unknownOutcomes = [] } = await call(langChainTool(func, fields));
    expect([results[0], unknownOutcomes.length]).toEqual([expect.stringMatching(/.+Bank down/s), unknown]);
  });
});
