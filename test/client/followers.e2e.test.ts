// What following a run, and summing up many, ask of Temporal.
import { AgentClient } from '../../src/client';
import { useCli } from '../support/cli';
import { spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';
import { startWire } from '../support/wire';

const h = useHarness();
const folder = useCli();
let wire, client;
beforeAll(async () => {
  wire = await startWire(h.address);
  client = await AgentClient.connect({ address: wire.address, taskQueue: h.taskQueue });
});
beforeEach(() => wire.reset());
afterAll(async () => {
  await client.close();
  await wire.close();
});

function follow({ id }, options) {
  const seen = [];
  const done = (async () => {
    for await (const event of client.get(id).events(options)) seen.push(event);
    return seen;
  })();
  done.catch(() => {});
  const shown = () => seen.map((event) => (event.type === 'text' ? event.text : '')).join('');
  return { seen, done, shown };
}

/** A run whose model streams what the test says. */
async function dictatedRun() {
  let response;
  const model = h.model([(given) => (response = given.writeHead(200, { 'content-type': 'text/event-stream' }))], {
    stream: true,
  });
  const run = await h.start(h.agent({ model }));
  await until(() => response);
  const say = (content) => response.write(`data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`);
  return { run, say, finish: () => response.end('data: [DONE]\n\n') };
}

test('100 followers read history once and share each poll, and one who comes late misses nothing', async () => {
  const { run, say, finish } = await dictatedRun();
  const began = performance.now();
  const followers = Array.from({ length: 100 }, () => follow(run));
  say('One ');
  await until(() => followers.every(({ shown }) => shown() === 'One '));
  const pages = wire.calls.GetWorkflowExecutionHistory;
  followers.push(follow(run));
  say('two.');
  await until(() => followers.every(({ shown }) => shown() === 'One two.'));
  expect(wire.calls.GetWorkflowExecutionHistory).toBeLessThanOrEqual(pages + 1);
  finish();

  const stories = await Promise.all(followers.map(({ done }) => done));
  const recorded = stories.map((events) => events.filter(({ type }) => type !== 'text'));
  expect(recorded[0].map(({ type }) => type)).toEqual(['start', 'model_start', 'model', 'end']);
  for (const events of recorded) expect(events).toEqual(recorded[0]);
  expect(wire.calls.GetWorkflowExecutionHistory).toBeLessThan(12);
  // One poller asks at most every 95 ms.
  expect(wire.calls.DescribeWorkflowExecution).toBeLessThan(3 + (performance.now() - began) / 95);
});

test('followers who leave or stall hold up nobody, and one who comes after all have left reads anew', async () => {
  const { run, say, finish } = await dictatedRun();
  const [first, second] = [new AbortController(), new AbortController()];
  const leaving = follow(run, { signal: first.signal });
  const stalled = client.get(run.id).events()[Symbol.asyncIterator]();
  await stalled.next();
  const staying = follow(run, { signal: second.signal });
  await until(() => leaving.seen.length === 2);
  first.abort(new Error('Enough.'));
  await expect(leaving.done).rejects.toThrow('Enough.');
  say('Still here.');
  await until(() => staying.shown() === 'Still here.');

  second.abort();
  await stalled.return();
  wire.reset();
  const last = follow(run);
  await until(() => last.shown() === 'Still here.');
  expect(wire.calls.GetWorkflowExecutionHistory).toBeGreaterThan(1);
  finish();
  expect((await last.done).at(-1)).toMatchObject({ type: 'end', ending: { output: 'Still here.' } });
});

test('those who wait for one result share one long poll', async () => {
  const { run, say, finish } = await dictatedRun();
  const results = Promise.all(Array.from({ length: 20 }, () => client.get(run.id).result()));
  await until(() => wire.calls.DescribeWorkflowExecution === 20 && wire.calls.GetWorkflowExecutionHistory);
  say('Done.');
  finish();
  expect(await results).toMatchObject(Array(20).fill({ output: 'Done.' }));
  expect(wire.calls.GetWorkflowExecutionHistory).toBeLessThan(4);
});

test('`report` takes one request for each run', async () => {
  const model = h.model(({ messages }) => (messages.length < 3 ? ask('look') : text('Done.')));
  const agent = h.agent({ model, tools: [spyTool('look', 'read', () => 'seen')] });
  await Promise.all(Array.from({ length: 5 }, () => h.run(agent)));
  const ended = `TaskQueue = '${h.taskQueue}' AND HoldfastAgent = '${agent.name}' AND ExecutionStatus = 'Completed'`;
  await until(async () => (await h.client.temporal.workflow.count(ended)).count === 5);

  const report = await folder({}, { TEMPORAL_ADDRESS: wire.address }).json('report', '--agent', agent.name);
  expect(report).toMatchObject({ endings: [{ state: 'completed', runs: 5 }], costByAgent: [{ calls: 10 }] });
  expect(wire.calls).toMatchObject({ GetWorkflowExecutionHistory: 5 });
  expect(wire.calls.DescribeWorkflowExecution).toBeUndefined();
});
