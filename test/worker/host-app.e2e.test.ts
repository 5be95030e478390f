// Holdfast inside a worker, a bundle and a client that are the user's own.
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { agentTool, defineAgent, openai } from '../../src';
import { AgentClient } from '../../src/client';
import { holdfast } from '../../src/worker';
import { eventsOf, pending, spyTool, until } from '../support/harness';
import { ask, startModelServer, text } from '../support/model-server';

const address = process.env.TEST_TEMPORAL_ADDRESS;
const taskQueue = `host-${randomUUID()}`;
const dataConverter = { payloadConverterPath: require.resolve('./host-app/converter.js') };
const pay = spyTool('pay', 'write', () => 'paid', { needsApproval: true });
let models, native, worker, running, temporal, client;

beforeAll(async () => {
  models = await startModelServer();
  const agent = (name, script, tools) =>
    defineAgent({
      name,
      instructions: 'Work.',
      tools,
      model: openai(models.add(script).name, { baseURL: models.url }),
    });
  const greeter = agent('greeter', [text('Welcome.')]);
  const greet = agentTool(greeter, { description: 'Greets.' });
  const host = agent('host', [ask('greeter', { task: 'Greet.' }), text('Greeted.')], [greet]);
  const paysOnce = ({ messages }) => (messages.at(-1).role === 'tool' ? text('Paid.') : ask('pay'));
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  native = await NativeConnection.connect({ address });
  worker = await Worker.create({
    connection: native,
    taskQueue,
    dataConverter,
    workflowsPath: require.resolve('./host-app/workflows.ts'),
    activities: { own: () => 'mine' },
    plugins: [holdfast([greeter, agent('payer', paysOnce, [pay]), host])],
  });
  running = worker.run();
  temporal = new Client({ connection: await Connection.connect({ address }), dataConverter });
  client = new AgentClient(temporal, { taskQueue });
});
afterAll(async () => {
  worker.shutdown();
  await running;
  await Promise.all([native.close(), temporal.connection.close(), models.close()]);
});

test("an agent runs as a child of the user's workflow, beside the user's activities", async () => {
  const result = await temporal.workflow.execute('onboard', { taskQueue, workflowId: randomUUID(), args: ['greeter'] });
  expect(result).toBe('The agent said: Welcome.');
  expect(worker.options.activities.has('own')).toBe(true);
});

test('a Temporal Schedule starts an agent', async () => {
  const schedule = await temporal.schedule.create({
    scheduleId: randomUUID(),
    spec: {},
    action: { type: 'startWorkflow', workflowType: 'agentRun', taskQueue, args: [{ agent: 'greeter', input: 'Go.' }] },
    state: { triggerImmediately: true },
  });
  const { action } = await until(async () => (await schedule.describe()).info.recentActions[0]);
  await schedule.delete();
  expect((await client.get(action.workflow.workflowId).result()).output).toBe('Welcome.');
});

test("a wrapped client approves and reads a run through the user's payload converter", async () => {
  const run = await client.start('payer', 'Pay.');
  const [{ id }] = await pending(run);
  await run.decide(id, { type: 'edit', args: { cents: 2 } });
  expect([(await run.result()).output, pay.calls]).toEqual(['Paid.', [{ cents: 2 }]]);
  expect(await eventsOf(run, 'tool')).toMatchObject([{ content: 'paid' }]);
});

test("an edit can be previewed in a child of the user's workflow", async () => {
  const parent = await temporal.workflow.start('onboard', { taskQueue, workflowId: randomUUID(), args: ['payer'] });
  const child = await until(async () => (await parent.describe()).raw.pendingChildren[0]);
  const run = client.get(child.workflowId);
  const [{ id }] = await until(() => pending(run).catch(() => undefined));
  expect(await run.previewEdit(id, { args: { cents: 3 } })).toMatchObject({ args: { cents: 3 } });
  await run.decide(id, { type: 'reject' });
  await parent.result();
});

test("a thread and a calling run take signals through the user's payload converter", async () => {
  const thread = randomUUID();
  const run = await client.start('host', 'One.', { thread });
  await run.result();
  const { events } = await temporal.workflow.getHandle(run.id).fetchHistory();
  expect(JSON.stringify(events)).not.toContain('queryEnded');
  expect(await eventsOf(run, 'tool')).toMatchObject([{ content: 'Welcome.' }]);
  await (await client.start('greeter', 'Two.', { thread })).result();
  const { messages } = await temporal.workflow.getHandle(`holdfast-thread/${thread}`).query('thread');
  expect(messages.map(({ content }) => content).slice(0, 5)).toEqual(['One.', '', 'Welcome.', 'Greeted.', 'Two.']);
});

test("a counter takes an adjustment through the user's payload converter", async () => {
  const until = Date.now() + 600_000;
  const args = [{ shares: [{ token: 'call', amount: 5, until }] }];
  const counter = await temporal.workflow.start('agentCounter', { workflowId: randomUUID(), taskQueue, args });
  await counter.signal('adjust', { token: 'call', amount: 2 });
  expect(await counter.query('shares')).toEqual({ shares: [{ amount: 2, until }] });
  await counter.terminate();
});

test("another application's listing passes over runs that need this converter", async () => {
  const run = await client.start('payer', 'Pay.');
  const idsOf = async (each) => {
    const ids = [];
    for await (const { id } of each.list()) ids.push(id);
    return ids;
  };
  await until(async () => (await idsOf(client)).includes(run.id));
  const other = new AgentClient(new Client({ connection: temporal.connection }), { taskQueue: randomUUID() });
  expect(await idsOf(other)).not.toContain(run.id);
});
