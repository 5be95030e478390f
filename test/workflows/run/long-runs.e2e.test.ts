// Continue-as-new, compaction and Temporal's size limits.
import { ToolError } from '../../../src';
import { eventsOf, pending, spyTool, useHarness } from '../../support/harness';
import { ask, asks, failure, text, toolResults } from '../../support/model-server';

const h = useHarness();
const pages = (bytes) => spyTool('page', 'read', ({ n }) => `Page ${n}. ${'x'.repeat(bytes)}`);
const bytesOf = ({ messages }) => JSON.stringify(messages).length;

/** Gives `replies` in turn, and `summary` to a request with no tools. */
function working(replies, summary = () => text('A summary.')) {
  const left = [...replies];
  return (request) => (request.tools ? (left.shift() ?? text('Done.')) : summary(request));
}
const reads = (count) => Array.from({ length: count }, (_, n) => ask('page', { n }));

test('counters, keys, unknown outcomes and the undo list carry on across continue-as-new', async () => {
  const [keys, undo] = [[], jest.fn()];
  const book = spyTool('book', 'write', (_, call) => (keys.push(call.idempotencyKey), 'seat 4'), {
    key: () => 1,
    keyScope: 'run',
    undo,
  });
  const wire = spyTool('wire', 'write', () => new Promise(() => {}), { timeout: '2s' });
  const hold = spyTool(
    'hold',
    'idempotent',
    (_, call) => (keys.push(call.idempotencyKey), Promise.reject(new ToolError('failed', 'No.'))),
    { key: () => 1, keyScope: 'run' },
  );
  const bulk = Array.from({ length: 14 }, (_, step) =>
    asks(...[1, 2, 3, 4, 5, 6].map((n) => ['page', { n: step * 10 + n }])),
  );
  const model = h.model(working([asks(['book'], ['wire'], ['hold']), ...bulk, asks(['book'], ['hold'], ['wire'])]));
  const run = await h.start(h.agent({ model, tools: [book, wire, hold, pages(60_000)] }));
  const before = await run.describe();

  const [approval] = await pending(run);
  expect((await run.describe()).executionId).not.toBe(before.executionId);
  expect(approval).toMatchObject({ tool: 'wire', why: 'unknown_outcome' });
  await run.cancel({ undo: true });
  await expect(run.result()).rejects.toMatchObject({
    usage: { modelCalls: model.seen.requests.length },
    unknownOutcomes: [{ tool: 'wire' }],
    undo: { undone: [{ tool: 'book' }] },
  });
  expect([book.calls.length, wire.calls.length, undo.mock.calls.length]).toEqual([1, 1, 1]);
  expect(keys).toEqual([keys[0], keys[1], keys[1]]);
  expect(model.seen.faults).toEqual([]);
});

test('a small window is kept to by shrinking and then summarising, with the task and side effects kept', async () => {
  const model = h.model(working([ask('mail', { to: 'ops' }), ...reads(30)]), { contextWindow: 2_500 });
  const agent = h.agent({ model, tools: [spyTool('mail', 'write'), pages(1_500)], limits: { modelCalls: 60 } });
  // The scripted server counts 50 tokens for any request, so the run has to go by the size of the text.
  const run = await h.start(agent, 'Read every page.');
  const { output, usage } = await run.result();

  const { requests, faults } = model.seen;
  expect([output, usage.modelCalls, faults]).toEqual(['Done.', requests.length, []]);
  expect(Math.max(...requests.map(bytesOf))).toBeLessThan(2_500 * 4);
  const methods = (await eventsOf(run, 'compacted')).map(({ method }) => method);
  expect([methods[0], methods.includes('summary')]).toEqual(['shrink', true]);
  expect(JSON.stringify(requests.at(-1).messages)).toMatch(
    /Read every page\..*A summary\..*mail.*ops.*Page 29\. x{1500}/,
  );
});

test("a server's overflow makes the run compact and go on, and a failed summary loses nothing", async () => {
  const overflow = failure(400, { code: 'context_length_exceeded' });
  const script = working(reads(12), () => failure(400));
  const model = h.model((request) => (bytesOf(request) > 12_000 ? overflow : script(request)));
  expect((await h.run(h.agent({ model, tools: [pages(2_000)] }))).output).toBe('Done.');
  const kept = toolResults(model.seen.requests.at(-1)).map((result) => result.split('.')[0]);
  expect(kept).toEqual(Array.from({ length: 12 }, (_, n) => `Page ${n}`));
});

test('a reply with hundreds of calls and large results gets one result for each', async () => {
  const model = h.model(working([asks(...Array.from({ length: 300 }, (_, n) => ['page', { n }]))]));
  expect((await h.run(h.agent({ model, tools: [pages(100_000)] }))).usage.toolCalls).toBe(300);
  const results = toolResults(model.seen.requests.at(-1));
  expect(results.map((result) => result.split('.')[0])).toEqual(results.map((_, n) => `Page ${n}`));
  expect(results).toHaveLength(300);
});

test('history holds each result about once', async () => {
  const model = h.model(working(reads(20)));
  const run = await h.start(h.agent({ model, tools: [pages(20_000)] }));
  await run.result();
  const { historySize } = await h.client.temporal.workflow.getHandle(run.id).describe();
  expect(historySize / bytesOf(model.seen.requests.at(-1))).toBeLessThan(1.5);
});
