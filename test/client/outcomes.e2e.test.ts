// The inbox of unknown outcomes, through the client.
import { randomUUID } from 'node:crypto';
import { NativeConnection, Worker } from '@temporalio/worker';
import { AgentClient } from '../../src/client';
import { createWorker, holdfast } from '../../src/worker';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { ask, text, toolResults } from '../support/model-server';

const h = useHarness();
const lost = () => Promise.reject(Object.assign(new Error('The line went dead.'), { code: 'ECONNRESET' }));
const losesFirst = (rest = {}) => spyTool('pay', 'write', (_, __, nth) => (nth === 1 ? lost() : 'paid'), rest);
const paysOnce = () =>
  h.model((request) =>
    request.messages.at(-1).role === 'tool' ? text(toolResults(request).at(-1)) : ask('pay', { cents: 5 }),
  );
const listed = async (run, client = h.client) => (await client.unknownOutcomes()).find(({ runId }) => runId === run.id);
const outcomeOf = (run) => until(() => listed(run));

async function withUnknown(definition, options = {}) {
  const agent = h.agent({ model: paysOnce(), ...definition });
  const run = await h.start(agent, 'Go.', options);
  await run.result();
  return { agent, run, outcome: await outcomeOf(run) };
}

test('an ended run’s outcome is listed, and settled once by someone whom authorize allows', async () => {
  const authorize = ({ by }) => by === 'ops';
  const { agent, run, outcome } = await withUnknown({ tools: [losesFirst()], authorize });
  expect(outcome).toMatchObject({ agent: agent.name, tool: 'pay', args: { cents: 5 }, taskQueue: h.taskQueue });
  expect(outcome.cause).toContain('The line went dead.');

  const refusal = (id, settlement) => h.client.settle(id, settlement).catch((error) => error);
  expect(await refusal(outcome, { type: 'happened' })).toMatchObject({ name: 'SettleError', code: 'malformed' });
  expect(await refusal('nope', { type: 'not_happened' })).toMatchObject({ code: 'not_found' });
  expect(await refusal(outcome, { type: 'not_happened', by: 'intern' })).toMatchObject({ code: 'unauthorized' });
  expect(await h.client.reconcile(outcome)).toEqual({ type: 'unknown', cause: expect.stringContaining('no `rec') });

  const settlement = { type: 'happened', result: { receipt: 7 }, by: 'ops' };
  await h.client.settle(outcome.id, settlement);
  const late = await refusal(outcome, { type: 'not_happened', by: 'ops' });
  expect(late).toMatchObject({ code: 'already_settled', settlement });
  await until(async () => !(await listed(run)));
});

test('settling releases a run that waits to repeat the call', async () => {
  const pay = losesFirst();
  const model = h.model([ask('pay'), ask('pay'), text('Done.')]);
  const run = await h.start(h.agent({ model, tools: [pay] }));
  expect(await pending(run)).toMatchObject([{ why: 'unknown_outcome' }]);
  await h.client.settle(await outcomeOf(run), { type: 'not_happened' });
  expect(await run.result()).toMatchObject({ status: 'completed', unknownOutcomes: [] });
  expect(pay.calls).toHaveLength(2);
});

test('settling releases a thread, whose next run tells its model', async () => {
  const [pay, model, thread] = [losesFirst(), paysOnce(), randomUUID()];
  const { agent, outcome } = await withUnknown({ model, tools: [pay] }, { thread });
  await h.client.settle(outcome, { type: 'happened', result: 'receipt 9' });
  expect(await h.run(agent, 'Another.', { thread })).toMatchObject({ output: 'paid' });
  expect(JSON.stringify(model.seen.requests.at(-1).messages)).toMatch(/it did happen.*receipt 9/);
});

test('settling releases a key and a quota', async () => {
  const id = randomUUID();
  const pay = losesFirst({ key: () => id, keyScope: 'global', quota: { by: () => id, max: 1, per: '1h' } });
  const { agent, outcome } = await withUnknown({ tools: [pay] });
  const second = await h.start(agent);
  expect(await pending(second)).toMatchObject([{ why: 'unknown_outcome' }]);
  await h.client.settle(outcome, { type: 'not_happened' });
  expect(await second.result()).toMatchObject({ output: 'paid' });
});

test('a run that is retried after a settlement is not held back', async () => {
  const pay = losesFirst();
  const model = h.model([ask('pay'), ask('pay'), text('Done.')]);
  const { run, outcome } = await withUnknown({ model, tools: [pay], limits: { modelCalls: 1 }, onLimit: 'stop' });
  await h.client.settle(outcome, { type: 'not_happened' });
  await run.retry({ limits: { modelCalls: 5 } });
  expect(await run.result()).toMatchObject({ status: 'completed', unknownOutcomes: [] });
  expect(pay.calls).toHaveLength(2);
});

test('reconcile is asked again with the call’s idempotency key, and its finding settles the key', async () => {
  const [id, keys] = [randomUUID(), []];
  const reconcile = (_, { idempotencyKey }) => ({ happened: keys.push(idempotencyKey) > 1, result: 'receipt 3' });
  const pay = spyTool('pay', 'write', () => new Promise(() => {}), {
    key: () => id,
    keyScope: 'global',
    timeout: '3s',
    reconcile,
  });
  const { agent, outcome } = await withUnknown({ tools: [pay] });
  expect(await h.client.reconcile(outcome)).toEqual({ type: 'happened', result: 'receipt 3', by: 'reconcile' });
  expect(new Set(keys).size).toBe(1);
  expect((await h.run(agent)).output).toContain('receipt 3');
  expect(pay.calls).toHaveLength(1);
});

test('a terminated run’s write is listed with no worker, and settled with one', async () => {
  let answer;
  const pay = spyTool('pay', 'write', () => new Promise((resolve) => (answer = resolve)));
  const [agent, taskQueue] = [h.agent({ model: paysOnce(), tools: [pay] }), randomUUID()];
  const settings = { address: h.address, taskQueue, agents: [agent], logLevel: 'ERROR', drainTime: 100 };
  const withWorker = async (work) => (await createWorker(settings)).runUntil(work);
  const client = new AgentClient(h.client.temporal, { taskQueue });
  const run = await client.start(agent.name, 'Go.');
  await withWorker(async () => {
    await until(() => answer);
    await client.temporal.workflow.getHandle(run.id).terminate();
    answer('paid');
  });

  const outcome = await until(() => listed(run, client));
  expect(outcome).toMatchObject({ tool: 'pay', args: { cents: 5 }, cause: expect.stringContaining('terminated') });
  await withWorker(() => client.settle(outcome, { type: 'happened', result: 'paid' }));
  await until(async () => !(await listed(run, client)));
});

test('the write of a run that was terminated while its workflow task kept failing can be settled', async () => {
  let answer;
  const pay = spyTool('pay', 'write', () => new Promise((resolve) => (answer = resolve)));
  const agent = h.agent({ model: paysOnce(), tools: [pay], authorize: ({ by }) => by === 'ops' });
  const [taskQueue, connection] = [randomUUID(), await NativeConnection.connect({ address: h.address })];
  const workflowsPath = require.resolve('../support/failing-workflows');
  const worker = await Worker.create({ connection, taskQueue, workflowsPath, plugins: [holdfast(agent)] });
  const client = new AgentClient(h.client.temporal, { taskQueue });
  await worker.runUntil(async () => {
    const run = await client.start(agent.name, 'Go.');
    await until(() => answer);
    const handle = client.temporal.workflow.getHandle(run.id);
    await handle.signal('fail');
    await until(async () => (await handle.describe()).raw.pendingWorkflowTask?.attempt >= 3);
    await handle.terminate();
    answer('paid');

    const outcome = await until(() => listed(run, client));
    await expect(client.settle(outcome, { type: 'not_happened' })).rejects.toMatchObject({ code: 'unauthorized' });
    await client.settle(outcome, { type: 'happened', result: 'paid', by: 'ops' });
    await until(async () => !(await listed(run, client)));
  });
  await connection.close();
});
