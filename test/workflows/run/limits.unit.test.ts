import { z } from 'zod';
import { scriptedModel } from '../../../src/testing';
import { play, spyTool } from '../../support/play';

/** Calls `look` with new arguments for as long as it is offered tools. */
const restless = (request, n) => (request.tools.length ? { tool: 'look', args: { n } } : 'my best');
const look = (run) => spyTool('look', 'read', run);

test('by default a run makes 25 model calls, the last for an answer with no tools', async () => {
  const ending = await play({ tools: [look()] }, restless);
  expect(ending).toMatchObject({
    status: 'stopped',
    reason: 'model_calls',
    output: 'my best',
    usage: { modelCalls: 25 },
  });
  expect(ending.requests).toHaveLength(25);
});

test.each([
  ['stop', { status: 'stopped', output: 'The run stopped because it reached its limit on model calls.' }],
  ['fail', { status: 'failed', code: 'limit_exceeded' }],
])("a run's own limit and onLimit %s replace the agent's", async (onLimit, expected) => {
  const ending = await play({ tools: [look()], limits: { modelCalls: 9 } }, restless, {
    limits: { modelCalls: 2 },
    onLimit,
  });
  expect(ending).toMatchObject({ ...expected, reason: 'model_calls', usage: { modelCalls: 2, toolCalls: 2 } });
});

test('calls in a last answer do not run, and a notice is the output', async () => {
  const tool = look();
  const ending = await play({ tools: [tool], limits: { modelCalls: 2 } }, (_, n) => ({ tool: 'look', args: { n } }));
  expect([tool.calls.length, ending.output]).toEqual([1, expect.stringContaining('limit on model calls')]);
});

test('a last answer is structured when it can be', async () => {
  const definition = { output: z.object({ n: z.number() }), limits: { modelCalls: 1 } };
  expect((await play(definition, [{ output: { n: 1 } }])).output).toEqual({ n: 1 });
  expect((await play(definition, ['no idea'])).output).toBe('no idea');
});

test.each([[{ toolCalls: 3 }], [{ perTool: { look: 3 } }]])('%j holds within a parallel batch', async (limits) => {
  const tool = look();
  const batch = Array.from({ length: 10 }, (_, n) => ({ tool: 'look', args: { n } }));
  const ending = await play({ tools: [tool], limits }, [batch, 'my best']);
  expect([tool.calls.length, ending.reason, ending.results.length]).toEqual([3, 'tool_calls', 10]);
});

test.each([
  ['tokens', { tokens: 20_000 }, 'tokens'],
  ['cost', { costUsd: 0.02 }, 'costUsd'],
])('the limit on %s is checked before spending', async (reason, limits, measure) => {
  const model = { ...scriptedModel([]), cost: ({ inputTokens, outputTokens }) => (inputTokens + outputTokens) / 1e6 };
  const ending = await play({ model, tools: [look(() => 'x'.repeat(4_000))], limits }, restless);
  expect(ending).toMatchObject({ reason, output: 'my best' });
  expect(ending.usage[measure]).toBeLessThanOrEqual(limits[measure]);
  expect(ending.usage[measure]).toBeGreaterThan(limits[measure] / 2);
});

test('a dollar limit with no known price is refused before any call', async () => {
  const model = { ...scriptedModel([]), cost: () => undefined };
  expect(await play({ model }, ['done'], { limits: { costUsd: 1 } })).toMatchObject({
    code: 'price_unknown',
    requests: [],
  });
});

test('a wait for approval is no working time', async () => {
  const tools = [spyTool('pay', 'write', undefined, { needsApproval: true })];
  const ending = await play({ tools, limits: { duration: '1m' } }, [{ tool: 'pay' }, 'done']);
  expect(ending).toMatchObject({ status: 'completed', results: [expect.stringContaining('in time')] });
});

test('steps in which every call fails end the run, and one success resets the count', async () => {
  const tool = look((_, __, n) => (n === 3 ? 'found' : Promise.reject(new Error('No.'))));
  const ending = await play({ tools: [tool], limits: { failures: 3 } }, restless);
  expect([ending.reason, tool.calls.length]).toEqual(['failures', 6]);
});

describe('loops', () => {
  const same = (request) => (request.tools.length ? { tool: 'look' } : 'my best');

  test('a repeated call is refused, and if the model persists the run ends', async () => {
    const tool = look();
    const ending = await play({ tools: [tool] }, same);
    expect([ending.reason, tool.calls.length]).toEqual(['loop', 2]);
    expect(ending.results[2]).toMatch(/repeated.*change your approach/s);
  });

  test('other reads and the order of keys do not hide a repeat', async () => {
    const tool = look();
    const script = [{ a: 1, b: 2 }, { c: 1 }, { b: 2, a: 1 }, { c: 2 }, { a: 1, b: 2 }].map((args) => ({
      tool: 'look',
      args,
    }));
    expect((await play({ tools: [tool] }, [...script, 'done'])).status).toBe('completed');
    expect(tool.calls).toHaveLength(4);
  });

  test.each([
    ['polling that progresses', () => look((_, __, n) => `${n}%`)],
    ['a repeatable tool', () => spyTool('look', 'read', undefined, { repeatable: true })],
  ])('%s is no loop', async (_, make) => {
    const tool = make();
    await play({ tools: [tool] }, [...Array(6).fill({ tool: 'look' }), 'done']);
    expect(tool.calls).toHaveLength(6);
  });

  test('testing again after each edit is no loop', async () => {
    const tools = [spyTool('test', 'write', () => 'failing'), spyTool('edit', 'write')];
    const script = [1, 2, 3, 4].flatMap((n) => [{ tool: 'edit', args: { n } }, { tool: 'test' }]);
    await play({ tools }, [...script, 'done']);
    expect(tools[0].calls).toHaveLength(4);
  });
});

test('reading again what compaction removed is no loop', async () => {
  const read = look(({ page }) => `${page} `.repeat(1_500));
  const pages = ['x', 'a', 'b', 'x', 'c', 'd', 'x'];
  const script = ({ tools }) =>
    tools.length > 0 && pages.length > 0 ? { tool: 'look', args: { page: pages.shift() } } : 'done';
  const model = { ...scriptedModel([]), contextWindow: 3_000 };
  const ending = await play({ tools: [read], model }, script);
  expect(ending.status).toBe('completed');
  expect(read.calls.filter(({ page }) => page === 'x')).toHaveLength(3);
});
