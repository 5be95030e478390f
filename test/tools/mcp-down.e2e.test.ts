import { agentTool, defineAgent, mcpTools } from '../../src';
import { AgentClient } from '../../src/client';
import { createWorker } from '../../src/worker';
import { until, useHarness } from '../support/harness';
import { listen } from '../support/mcp-server';
import { ask, text, toolResults } from '../support/model-server';
import { spyTool } from '../support/play';

const h = useHarness();
const cleanups = [];
beforeAll(() => jest.spyOn(process, 'emitWarning').mockImplementation(() => {}));
afterAll(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
});

/** The tools of a server that was down when they were asked for. It keeps its port, and answers 503 until `comeBack`. */
async function whileDown(options = {}) {
  const server = await listen();
  server.isDown = true;
  const tools = await mcpTools({ ...server.options, needsApproval: false, ...options });
  cleanups.push(server.stop, tools[0].close);
  return { tools, server, comeBack: () => (server.isDown = false) };
}
const outageOf = (run) => until(async () => (await run.waits()).find(({ type }) => type === 'outage'));

test('only a run that needs the server waits, and it goes on when the server is back', async () => {
  const { tools, server, comeBack } = await whileDown();
  const model = h.model([ask('a_b'), text('Found.')]);
  const needy = h.agent({ model, tools, limits: { perTool: { a_b: 1 } } });
  const run = await h.start(needy, 'Go.', { allowTools: ['a_b'] });
  expect((await outageOf(run)).cause).toMatch(/MCP server .* did not list its tools: HTTP 503/);

  const plain = () => h.model([text('Hello.')]);
  const others = [
    h.run(h.agent({ model: plain() })),
    h.run(h.agent({ model: plain(), tools: [agentTool(needy, { name: 'wiki', description: 'Finds.' })] })),
    h.run(h.agent({ model: plain(), tools: [...tools, spyTool('ping', 'read')] }), 'Go.', { allowTools: ['ping'] }),
  ];
  expect((await Promise.all(others)).map(({ output }) => output)).toEqual(['Hello.', 'Hello.', 'Hello.']);
  expect(model.seen.requests).toEqual([]);

  comeBack();
  expect(await run.result()).toMatchObject({ output: 'Found.', usage: { modelCalls: 2 } });
  expect([toolResults(model.seen.requests[1]), server.calls]).toEqual([['a_b'], ['a_b']]);
});

test('a name that clashes once the server is back is the cause that a run fails with', async () => {
  const { tools, comeBack } = await whileDown();
  const agent = h.agent({
    model: h.model([text('Hello.')]),
    tools: [...tools, spyTool('echo', 'read')],
    outageTimeout: 0,
  });
  const failure = () => h.run(agent).catch((error) => error);
  expect(await failure()).toMatchObject({ code: 'tools_unavailable', message: expect.stringContaining('503') });
  comeBack();
  await until(async () => (await failure()).message.includes('two tools are named "echo"'));
});

test('code that picks or copies tools throws, since it would miss those that are listed later', async () => {
  const { tools } = await whileDown();
  expect(() => tools.filter(({ name }) => name !== 'die')).toThrow(/did not list its tools/);
  expect(() => tools.map((tool) => ({ ...tool }))).toThrow(/did not list its tools/);
});

test('a server that never answers holds the start up for a short while only', async () => {
  let answer;
  const listed = new Promise((resolve) => (answer = resolve));
  const server = await listen({ list: () => listed });
  const tools = await mcpTools(server.options);
  cleanups.push(server.stop, tools[0].close);
  const model = h.model([text('Hello.')]);
  const run = await h.start(h.agent({ model, tools }));
  expect((await outageOf(run)).cause).toContain('has not listed its tools yet');
  answer({ tools: [{ name: 'late', inputSchema: { type: 'object' } }] });
  await run.result();
  expect(model.seen.requests[0].tools).toMatchObject([{ function: { name: 'late' } }]);
});

test('a call that was approved across the deploy does not run, and its run goes on once the server is back', async () => {
  const { tools, server, comeBack } = await whileDown();
  const model = h.model([ask('a_b'), text('Later.')]);
  const definition = { name: 'deployed', instructions: 'Do it.', model };
  const before = defineAgent({ ...definition, tools: [spyTool('a_b', 'write', undefined, { needsApproval: true })] });
  const settings = { address: h.address, taskQueue: `${h.taskQueue}-deploy` };
  const client = await AgentClient.connect(settings);
  cleanups.push(() => client.close());
  const run = await client.start('deployed', 'Go.');
  const [approval] = await (await createWorker({ ...settings, agents: before })).runUntil(() => h.pending(run));

  const worker = await createWorker({ ...settings, agents: defineAgent({ ...definition, tools }) });
  const result = await worker.runUntil(async () => {
    await run.decide(approval.id, { type: 'approve' });
    await outageOf(run);
    comeBack();
    return run.result();
  });
  expect(result).toMatchObject({ output: 'Later.', unknownOutcomes: [] });
  expect(toolResults(model.seen.requests[1])).toEqual([expect.stringMatching(/not_started.*did not list its tools/)]);
  expect(server.calls).toEqual([]);
});
