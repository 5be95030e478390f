import { z } from 'zod';
import { defineAgent, openai, ToolError } from '../../../src';
import { testRun } from '../../../src/testing';
import {
  ask,
  asks,
  completion,
  failure,
  startModelServer,
  text,
  toolCall,
  toolResults,
} from '../../support/model-server';
import { play, spyTool } from '../../support/play';

let server;
beforeAll(async () => (server = await startModelServer()));
afterAll(() => server.close());

/** The real client, with one script for the model and one for each fallback. */
async function converse(definition, ...scripts) {
  const seen = scripts.map((script) => server.add(script));
  const [model, ...fallbacks] = seen.map(({ name }) => openai(name, { baseURL: server.url }));
  const ending = await testRun(
    defineAgent({ name: 'a', instructions: 'Do it.', model, fallbacks, ...definition }),
    'Go.',
  );
  expect(seen.flatMap(({ faults }) => faults)).toEqual([]);
  return { ...ending, requests: seen.map(({ requests }) => requests) };
}

describe('arguments', () => {
  const input = z.object({
    id: z.string().default('-'),
    note: z.string().nullable().optional(),
    tags: z.array(z.string()).optional(),
    filter: z.object({ min: z.number().optional() }).optional(),
  });
  test.each([
    ['', {}],
    ['null', {}],
    ['[]', {}],
    ['```json\n{"id":"a"}\n```', { id: 'a' }],
    ['"{\\"id\\":\\"a\\"}"', { id: 'a' }],
    ['{"id":"[1]","tags":"[\\"x\\"]"}', { id: '[1]', tags: ['x'] }],
    ['{"filter":"{\\"min\\":null}"}', { filter: {} }],
    ['{"id":null,"note":null,"tags":null}', { note: null }],
  ])('%j has one clear meaning', async (args, meant) => {
    const tool = spyTool('find', 'read', undefined, { input });
    await play({ tools: [tool] }, [{ tool: 'find', args }, 'done']);
    expect(tool.calls).toEqual([{ id: '-', ...meant }]);
  });

  test.each([
    '{"id":"a',
    '{"id":"a"}{"id":"b"}',
    '"a"',
    '7',
    '[{"id":"a"}]',
    `{"a":${'['.repeat(9e3)}${']'.repeat(9e3)}}`,
  ])('case %# is not guessed at', async (args) => {
    const tool = spyTool('find', 'read', undefined, { input });
    const { results } = await play({ tools: [tool] }, [{ tool: 'find', args }, 'done']);
    expect([tool.calls, results]).toEqual([[], [expect.stringContaining('parse_error')]]);
  });

  test('a transform is applied once', async () => {
    const tool = spyTool('pay', 'write', undefined, {
      input: z.object({ usd: z.number().transform((n) => n * 100) }),
      needsApproval: true,
    });
    await play({ tools: [tool] }, [{ tool: 'pay', args: { usd: 2 } }, 'done'], { decisions: [{ type: 'approve' }] });
    expect(tool.calls).toEqual([{ usd: 200 }]);
  });

  test('the last call of a cut-off reply does not run, even if its JSON is whole', async () => {
    const tool = spyTool('pay', 'write');
    const cutOff = completion(
      { tool_calls: [toolCall('pay', { cents: 500 }), toolCall('pay', { cents: 1 })] },
      'length',
    );
    await converse({ tools: [tool] }, [cutOff, text('done')]);
    expect(tool.calls).toEqual([{ cents: 500 }]);
  });
});

test.each([
  ['parse_error', ask('ping', '{"a')],
  ['parse_error', asks(...Array(501).fill(['ping']))],
  ['parse_error', text('x'.repeat(400_000))],
  ['empty_reply', text(' \n')],
  ['cut_off_reply', completion({ content: 'The answer is' }, 'length')],
])('three replies of kind %s are billed and fail the run', async (code, reply) => {
  const ending = await converse({ tools: [spyTool('ping', 'read')] }, [reply]);
  expect(ending).toMatchObject({ status: 'failed', code, usage: { modelCalls: 3, toolCalls: 0, tokens: 180 } });
});

test.each([
  ['model_refused', completion({ refusal: 'No.' })],
  ['content_filtered', completion({ content: '' }, 'content_filter')],
])('%s is not retried and goes to no fallback', async (code, reply) => {
  const ending = await converse({}, [reply], [text('done')]);
  expect([ending.code, ending.requests.flat().length]).toEqual([code, 1]);
});

describe('a model that falls silent', () => {
  const silence = text('');
  const books = completion({ content: 'Room 9 is yours.', tool_calls: [toolCall('book', {})] }, 'tool_calls');
  const refuse = () => Promise.reject(new ToolError('not_found', 'No such address.'));
  async function after(script, definition = {}) {
    const undo = jest.fn();
    const tools = [
      spyTool('book', 'write', undefined, { undo }),
      spyTool('look', 'read'),
      spyTool('mail', 'write', refuse),
    ];
    return { ...(await converse({ tools, onFailure: 'undo', ...definition }, script)), undo };
  }

  test.each([
    ['what it said beside the call', [books, silence], 'Room 9 is yours.'],
    ['no text', [ask('book'), silence], ''],
    ['no text after a last read', [books, ask('look'), text('<think>All set.</think>')], ''],
    ['the answer that it gives when asked once more', [books, silence, text('Booked.')], 'Booked.'],
  ])('after a finished side effect completes with %s', async (_, script, output) => {
    const ending = await after(script);
    expect(ending).toMatchObject({ status: 'completed', output });
    expect(ending.undo).not.toHaveBeenCalled();
  });

  test.each([
    ['it has only read', [ask('look'), silence], {}],
    ['its last call failed', [books, ask('mail'), silence], {}],
    ['its only side effect failed', [ask('mail'), ask('look'), silence], {}],
    ['it owes an answer in a schema', [books, silence], { output: z.object({ room: z.number() }) }],
  ])('fails the run if %s', async (_, script, definition) => {
    expect(await after(script, definition)).toMatchObject({ status: 'failed', code: 'empty_reply' });
  });
});

describe('fallbacks', () => {
  test('a model that has just failed is not tried on every step', async () => {
    const { output, requests } = await converse(
      { tools: [spyTool('ping', 'read')] },
      [failure(503)],
      [ask('ping', { n: 1 }), ask('ping', { n: 2 }), text('done')],
    );
    expect([output, requests[0].length, requests[1].length]).toEqual(['done', 4, 3]);
  });

  test("when none is left, the failure gives each model's cause", async () => {
    const ending = await converse(
      {},
      [failure(401, { message: 'Wrong key.' })],
      [failure(500, { message: 'On fire.' })],
    );
    expect(ending).toMatchObject({ code: 'model_failed', message: expect.stringMatching(/Wrong key.*On fire/) });
    expect(ending.requests.map(({ length }) => length)).toEqual([1, 4]);
  });
});

test('missing usage is estimated and flagged', async () => {
  const { usage } = await converse({}, [completion({ content: 'x'.repeat(400) }, 'stop', null)]);
  expect(usage.estimated).toBe(true);
  expect(usage.inputTokens).toBeGreaterThan(0);
  expect(usage.outputTokens).toBeGreaterThanOrEqual(100);
});

describe('structured output', () => {
  const output = z.object({ total: z.number(), unit: z.string().default('usd') });
  const answer = (args) => ask('final_answer', args);

  test('wrong fields are fed back, with no json_schema in the request', async () => {
    const ending = await converse({ output }, [answer({ total: 'many' }), answer({ total: 3 })]);
    const [, second] = ending.requests[0];
    expect(ending.output).toEqual({ total: 3, unit: 'usd' });
    expect(toolResults(second)[0]).toMatch(/invalid_output.*total/);
    expect(second.response_format).toBeUndefined();
  });

  test.each([
    [output, text('```json\n{"total":3}\n```'), { total: 3, unit: 'usd' }],
    [z.array(z.number()), answer({ value: [1] }), [1]],
    [z.array(z.number()), text('[1]'), [1]],
    [z.enum(['yes', 'no']), text('yes'), 'yes'],
    [z.null(), text('null'), null],
  ])('answer %# is accepted', async (output, reply, expected) => {
    expect(await converse({ output }, [reply])).toMatchObject({ status: 'completed', output: expected });
  });

  test.each([
    ['invalid_output', text('Three.')],
    ['multiple_outputs', asks(['final_answer', { total: 1 }], ['final_answer', { total: 2 }])],
  ])('%s fails the run after three tries', async (code, reply) => {
    expect(await converse({ output }, [reply])).toMatchObject({ code, usage: { modelCalls: 3 } });
  });

  test('an answer beside other calls waits for their results', async () => {
    const tool = spyTool('ping', 'read');
    const ending = await converse({ output, tools: [tool] }, [
      asks(['ping'], ['final_answer', { total: 1 }]),
      answer({ total: 2 }),
    ]);
    expect([tool.calls.length, ending.output.total]).toEqual([1, 2]);
  });
});
