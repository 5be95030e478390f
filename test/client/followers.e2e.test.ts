// What following a run, and summing up many, ask of Temporal.
import { agentTool, ToolError } from '../../src';
import { AgentClient } from '../../src/client';
import { listWithTotals, readTotals } from '../../src/client/totals';
import { Server } from '../../src/client/transport/server';
import { useCli } from '../support/cli';
import { spyTool, until, useHarness } from '../support/harness';
import { asks, failure, text } from '../support/model-server';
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
  expect(wire.historiesRead.filter((id) => id === run.id).length).toBeGreaterThan(1);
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

test('`report` reads no history of runs that have ended, whose totals are those of their histories', async () => {
  const raise = (kind) => () => Promise.reject(new ToolError(kind, 'No.'));
  const tools = [
    spyTool('look', 'read', () => 'seen'),
    spyTool('down', 'read', raise('transient'), { retry: { attempts: 1 }, local: true }),
    spyTool('lost', 'write', raise('timeout')),
    spyTool('pay', 'write', () => 'paid', { needsApproval: true }),
    agentTool(h.agent({ model: h.model([text('Helped.')]) }), { name: 'helper', description: 'Helps.' }),
  ];
  const replies = {
    'Work.': asks(['look'], ['down'], ['down', { n: 2 }], ['nothing'], ['helper', { task: 'Help.' }], ['lost']),
    'Pay.': asks(['pay'], ['look']),
    'Fail.': failure(400),
  };
  const script = ({ messages }) => replies[messages.at(-1).content] ?? text('Done.');
  const agent = h.agent({ model: h.model(script, { price: { input: 1, output: 2 } }), tools });
  const labels = { report: h.taskQueue };
  const start = (input, options) => h.start(agent, input, { labels, ...options });
  const runs = await Promise.all([
    start('Pay.'),
    start('Work.'),
    start('Fail.'),
    start('Work.', { limits: { modelCalls: 2 }, onLimit: 'fail' }),
  ]);
  await h.pending(runs[0]);
  await runs[0].cancel();
  await Promise.allSettled(runs.map((run) => run.result()));

  const server = new Server(h.client.temporal);
  const listed = await until(async () => {
    const all = [];
    for await (const run of listWithTotals(server, h.taskQueue, { labels })) all.push(run);
    // Both runs of 'Work.' have a sub-agent.
    return all.length === runs.length + 2 && all.every(({ endedAt }) => endedAt) && all;
  });
  for (const { id, totals } of listed) expect(totals).toEqual(await readTotals(server, id));

  const home = folder({}, { TEMPORAL_ADDRESS: wire.address });
  const report = await home.json('report', '--label', `report=${h.taskQueue}`);
  expect(report.endings).toContainEqual({ agent: agent.name, state: 'failed', code: 'model_failed', runs: 1 });
  expect(report.toolFailures).toContainEqual({ tool: 'down', kind: 'transient', calls: 4 });
  expect(report.limits).toMatchObject([{ limit: 'model_calls', runs: 1 }]);
  // The listing may read the start of another file's run that has no memo.
  expect(listed.filter(({ id }) => wire.historiesRead.includes(id))).toEqual([]);
});
