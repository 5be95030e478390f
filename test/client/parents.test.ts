// A run's id may look like a sub-agent's. Only Temporal's fields and the run's start say what it is.
import { randomUUID } from 'node:crypto';
import { agentTool, ToolError } from '../../src';
import { isSubAgent as cliIsSubAgent } from '../../src/cli/session/sub-agent';
import { isSubAgent } from '../../src/client/listing';
import { TerminatedRuns } from '../../src/client/outcomes/terminated';
import { Server } from '../../src/client/transport/server';
import { spyTool, until, useHarness } from '../support/harness';
import { serve, tenant } from '../support/http';
import { ask, failure, text } from '../support/model-server';

const h = useHarness();
const price = { input: 1_000, output: 5_000 };
const handTo = (helper) => agentTool(helper, { name: 'helper', description: 'Helps.' });
const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);

async function overviewOf(team, runs, path = '/overview') {
  await until(async () => {
    const { items } = (await serve(h.client)(team.lead).get('/runs')).body;
    return items.filter(({ endedAt }) => endedAt).length === runs;
  });
  return (await serve(h.client)(team.lead).get(path)).body;
}

test('a run named like a sub-agent of another has no parent, counts by itself and can be retried', async () => {
  const [team, orders] = [tenant(), randomUUID()];
  const agent = h.agent({ model: h.model([text('Done.'), failure(401), text('Done.')]) });
  await h.run(agent, 'Go.', { id: orders, labels: team.labels });
  const run = await h.start(agent, 'Go.', { id: `${orders}/1.1`, labels: team.labels });
  await expect(run.result()).rejects.toMatchObject({ code: 'model_failed' });

  expect(await run.describe()).not.toHaveProperty('parentId');
  expect(await cliIsSubAgent(h.client, run.id)).toBe(false);
  const { times } = await overviewOf(team, 2);
  expect([sum(times, 'completed'), sum(times, 'failed')]).toEqual([1, 1]);

  // As Temporal describes it when a workflow of the user's own, named `orders`, has started it.
  const server = new Server(h.client.temporal);
  const { info } = await server.describe({ id: run.id });
  expect(await isSubAgent(server, { ...info, parentExecution: { workflowId: orders } })).toBe(false);
  await run.retry();
  expect(await run.result()).toMatchObject({ output: 'Done.' });
});

test('a sub-agent names its caller, and the overview counts its cost and its failures once', async () => {
  const [team, id] = [tenant(), `${randomUUID()}/1.1`];
  const broken = spyTool('lookup', 'read', () => Promise.reject(new ToolError('not_found', 'No such order.')));
  const helper = h.agent({ model: h.model([ask('lookup'), text('None.')], { price }), tools: [broken] });
  const model = h.model([ask('helper', { task: 'Look.' }), text('Done.')], { price });
  const { usage } = await h.run(h.agent({ model, tools: [handTo(helper)] }), 'Go.', { id, labels: team.labels });

  const subAgent = h.client.get(`${id}/1.1`);
  expect(await subAgent.describe()).toMatchObject({ parentId: id });
  expect(await cliIsSubAgent(h.client, subAgent.id)).toBe(true);
  await expect(subAgent.undo()).rejects.toMatchObject({ code: 'sub_agent' });
  expect((await subAgent.totals()).toolFailures).toEqual([{ tool: 'lookup', kind: 'not_found', calls: 1 }]);
  const { times } = await overviewOf(team, 2);
  expect(sum(times, 'completed')).toBe(2);
  expect(sum(times, 'costUsd')).toBeCloseTo(usage.costUsd);
  expect((await overviewOf(team, 2, '/overview/failures')).tools).toEqual([{ tool: 'lookup', calls: 1 }]);
});

test("a terminated run's ending, its totals and the overview give one cost", async () => {
  const team = tenant();
  let answer;
  const look = spyTool('look', 'read', () => new Promise((resolve) => (answer = resolve)));
  const agent = h.agent({ model: h.model([ask('look')], { price }), tools: [look] });
  const run = await h.start(agent, 'Go.', { labels: team.labels });
  await until(() => answer);
  await h.client.temporal.workflow.getHandle(run.id).terminate();
  answer('Seen.');

  const { usage } = await run.result().catch((error) => error);
  expect(usage.costUsd).toBeGreaterThan(0);
  expect(sum((await run.totals()).models, 'costUsd')).toBeCloseTo(usage.costUsd);
  expect(sum((await overviewOf(team, 1)).times, 'costUsd')).toBeCloseTo(usage.costUsd);
});

test("a terminated undo of a sub-agent's call is one outcome, and settling it ends the side effect", async () => {
  let answer;
  const pay = spyTool('pay', 'write', () => 'paid', { undo: () => new Promise((resolve) => (answer = resolve)) });
  const helper = h.agent({ model: h.model([ask('pay'), text('Paid.')]), tools: [pay] });
  const model = h.model([ask('helper', { task: 'Pay.' }), text('Done.')]);
  const run = await h.start(h.agent({ model, tools: [handTo(helper)] }));
  await run.result();
  const undoing = run.undo().catch(() => {});
  await until(() => answer);
  await h.client.temporal.workflow.getHandle(run.id).terminate();
  answer();
  await undoing;

  const terminated = new TerminatedRuns(new Server(h.client.temporal), h.taskQueue);
  const isOurs = ({ runId }) => runId.startsWith(run.id);
  const fromHistory = await until(async () => (await terminated.unfiled()).map(({ outcome }) => outcome).find(isOurs));
  expect(fromHistory).toMatchObject({ runId: `${run.id}/1.1`, tool: 'pay', undo: true });
  expect((await h.client.unknownOutcomes()).filter(isOurs)).toMatchObject([{ id: fromHistory.id }]);
  expect(await run.sideEffects()).toMatchObject([{ tool: 'pay', status: 'unknown' }]);
  await h.client.settle(fromHistory.id, { type: 'not_happened' });
  await until(async () => (await run.sideEffects()).length === 0);
});
