// Logs and metrics of a worker process, and spans of one in this process.
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { useFleet } from '../../support/fleet';
import { freeAddress } from '../../support/free-address';
import { pending, spyTool, until, useHarness } from '../../support/harness';
import { ask, asks, failure, text } from '../../support/model-server';

const fleet = useFleet();
const h = useHarness({ tracing: true });
const EVENTS = ['model call', 'tool call', 'decision', 'run ended'];

const logOf = ({ stderr }) =>
  stderr
    .split('\n')
    .filter((line) => line.startsWith('{'))
    .map((line) => JSON.parse(line))
    .filter(({ message }) => EVENTS.includes(message));

test('each call, decision and ending is logged once across a replay, and counted for Prometheus', async () => {
  const f = await fleet(
    `export default agent(
      [tool('look', { effect: 'read', local: true }), tool('pay', { needsApproval: true }),
       tool('sync', { effect: 'idempotent' }),
       tool('wire', { timeout: '2s', run: held }), tool('find', { run() { throw new ToolError('not_found', 'No.'); } })],
      { model: { price: { input: 1_000, output: 0 } } });`,
    [ask('look', { card: 'first-card' }), asks(['pay', { card: 'second-card' }], ['wire'], ['find']), text('Done.')],
  );
  const [first, run] = await Promise.all([f.worker(), f.start()]);
  const [{ id }] = await pending(run);
  const before = await first.kill('SIGTERM');
  const address = await freeAddress();
  const second = await f.worker('--metrics-address', address, '--log-arguments');
  const scrape = async () => (await (await fetch(`http://${address}/metrics`)).text()).split('\n');
  const unknown = async () => (await scrape()).filter((line) => /^holdfast_unknown_outcomes.*"wire"/.test(line));
  const [atZero] = await until(async () => (await unknown()).length > 0 && unknown());
  expect(atZero).toMatch(/} 0$/);
  expect(await scrape()).toContain(atZero.replace('"wire"', '"sync"'));
  await run.decide(id, { type: 'approve', by: 'ops' });
  await run.result();
  await until(async () => (await unknown()).some((line) => line.endsWith(' 1')));
  expect(await unknown()).toEqual([atZero.replace(/0$/, '1')]);
  const metrics = await scrape();
  const after = await second.kill('SIGTERM');

  const common = { runId: run.id, agent: 'clerk', level: 'INFO' };
  expect([...logOf(before), ...logOf(after)]).toMatchObject([
    { ...common, message: 'model call', step: 1, inputTokens: 50, costUsd: 0.05 },
    { ...common, message: 'tool call', tool: 'look', status: 'done' },
    { message: 'model call', step: 2 },
    { message: 'decision', type: 'approve', by: 'ops' },
    { message: 'tool call', tool: 'pay', args: { card: 'second-card' } },
    { message: 'tool call', tool: 'wire', status: 'unknown' },
    { message: 'tool call', tool: 'find', kind: 'not_found' },
    { message: 'model call', step: 3 },
    { message: 'run ended', status: 'completed', modelCalls: 3, unknownOutcomes: 1 },
  ]);
  expect(before.stderr).not.toContain('-card');

  const value = (name, ...labels) =>
    metrics
      .find((line) => line.startsWith(`holdfast_${name}{`) && labels.every((label) => line.includes(label)))
      ?.split(' ')
      .at(-1);
  expect({
    runs: value('runs', 'status="completed"', 'agent="clerk"'),
    tokens: value('tokens', 'type="input"'),
    cost: value('cost_micro_usd'),
    modelCalls: value('model_duration_count'),
    modelCallsWithin45s: value('model_duration_bucket', 'le="45000"'),
    toolCallsWithin10m: value('tool_duration_bucket', 'tool="pay"', 'le="600000"'),
    toolCalls: value('tool_duration_count', 'tool="pay"'),
    errors: value('tool_errors', 'tool="find"', 'kind="not_found"'),
    waits: value('approval_wait_count', 'decision="approve"'),
    unknown: value('unknown_outcomes', 'tool="wire"'),
  }).toEqual({
    runs: '1',
    tokens: '50',
    cost: '50000',
    modelCalls: '1',
    modelCallsWithin45s: '1',
    toolCallsWithin10m: '1',
    toolCalls: '1',
    errors: '1',
    waits: '1',
    unknown: '1',
  });
});

test("a run's spans form one trace, follow the GenAI conventions and hold no content", async () => {
  const exporter = new InMemorySpanExporter();
  const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  provider.register();
  const model = h.model([failure(503), ask('look', { what: 'private' }), text('private')]);
  const agent = h.agent({ model, tools: [spyTool('look', 'read', () => 'private')] });
  await h.run(agent, 'private');
  await provider.forceFlush();

  const [root, ...spans] = exporter.getFinishedSpans();
  expect(root.name).toBe(`invoke_agent ${agent.name}`);
  expect(spans).toMatchObject([
    { name: `chat ${model.name}`, attributes: { 'error.type': 'transient' } },
    {
      attributes: {
        'gen_ai.operation.name': 'chat',
        'gen_ai.provider.name': 'openai',
        'gen_ai.request.model': model.name,
        'gen_ai.usage.input_tokens': 50,
      },
    },
    { name: 'execute_tool look', attributes: { 'gen_ai.tool.name': 'look' } },
    { name: `chat ${model.name}` },
  ]);
  expect(spans.map(({ parentSpanContext }) => parentSpanContext.spanId)).toEqual(
    Array(4).fill(root.spanContext().spanId),
  );
  expect(
    JSON.stringify([root, ...spans].map(({ attributes, events, status }) => [attributes, events, status])),
  ).not.toContain('private');
});
