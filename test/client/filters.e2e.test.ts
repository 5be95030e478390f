import { randomUUID } from 'node:crypto';
import { serialize } from 'node:v8';
import { agentTool, ToolError } from '../../src';
import { useCli } from '../support/cli';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { ask, failure, text } from '../support/model-server';

const h = useHarness();
const folder = useCli();

const idsOf = async (options, client = h.client) => {
  const ids = [];
  for await (const { id } of client.list(options)) ids.push(id);
  return ids;
};
/** Temporal's listing follows a moment behind. */
const listed = (options, ids) => until(async () => `${await idsOf(options)}` === `${ids}`);
const gated = () =>
  h.agent({ model: h.model([ask('pay')]), tools: [spyTool('pay', 'write', undefined, { needsApproval: true })] });
const describeRun = (id) => h.client.temporal.workflow.getHandle(id).describe();
const stop = (runs) => Promise.all(runs.map((run) => run.cancel()));

test('labels pick runs and approvals out, whatever their text, in pages', async () => {
  const agent = gated();
  const suite = randomUUID();
  const tenants = ['acme', 'ACME', "acme' OR 'a'='a", 'a "b" \\ ♡ %'];
  const runs = [];
  for (const tenant of tenants) runs.push(await h.start(agent, 'Go.', { labels: { suite, tenant } }));
  await until(async () => (await h.client.approvals({ labels: { suite } })).length === runs.length);
  expect((await describeRun(runs[0].id)).searchAttributes.HoldfastLabels).toEqual([`suite=${suite}`, 'tenant=acme']);

  for (const [index, tenant] of tenants.entries()) {
    const filter = { labels: { suite, tenant }, agent: agent.name, state: 'waiting' };
    expect(await idsOf(filter)).toEqual([runs[index].id]);
    expect(await h.client.approvals(filter)).toMatchObject([{ runId: runs[index].id }]);
  }
  expect(await idsOf({ labels: { suite }, agent: "x' OR 'a'='a" })).toEqual([]);
  expect(await h.client.approvals({ labels: { suite }, state: 'running' })).toEqual([]);

  const cli = folder({}, { TEMPORAL_ADDRESS: h.address });
  const pagesOf = async (command) => {
    const flags = [command, '--label', `suite=${suite}`, '--limit', '3'];
    const first = await cli.run(...flags, '--json');
    return [JSON.parse(first.stdout), await cli.json(...flags, '--after', /--after (\S+)/.exec(first.stderr)[1])];
  };
  const [ofRuns, ofApprovals, report] = await Promise.all([
    pagesOf('list'),
    pagesOf('approvals'),
    cli.json('report', '--label', `suite=${suite}`, '--label', 'tenant=acme'),
  ]);
  expect([ofRuns[0].length, ofApprovals[0].length]).toEqual([3, 3]);
  expect(ofRuns.flat().map(({ labels }) => labels.tenant)).toEqual(tenants.toReversed());
  expect(
    ofApprovals
      .flat()
      .map(({ runId }) => runId)
      .sort(),
  ).toEqual(runs.map(({ id }) => id).sort());
  expect(report.endings).toMatchObject([{ agent: agent.name, state: 'waiting', runs: 1 }]);
  await stop(runs);
});

test("a sub-agent has its caller's labels, thread and priority", async () => {
  const helper = gated();
  const tools = [agentTool(helper, { name: 'helper', description: 'Helps.' })];
  const [labels, thread] = [{ tenant: randomUUID() }, randomUUID()];
  const priority = { priorityKey: 2, fairnessKey: 'acme', fairnessWeight: 4 };
  const agent = h.agent({ model: h.model([ask('helper', { task: 'Help.' })]), tools });
  const run = await h.start(agent, 'Go.', { labels, thread, priority });
  const [{ runId }] = await pending(run);

  await listed({ labels, agent: helper.name, state: 'waiting' }, [runId]);
  expect(await idsOf({ thread })).toEqual([runId, run.id]);
  expect(await h.client.approvals({ thread, labels })).toMatchObject([{ runId }]);
  expect((await describeRun(runId)).priority).toEqual(priority);
  await stop([run]);
});

test("a run's activities have its priority, and its history has neither its model's key nor its address", async () => {
  const look = spyTool('look', 'read', undefined, { taskQueue: randomUUID() });
  const own = { apiKey: ({ tenant }) => `secret-of-${tenant}`, baseURL: () => `${h.models.url}/private` };
  const model = h.model([ask('look')], own);
  const priority = { priorityKey: 4, fairnessKey: 'acme' };
  const run = await h.start(h.agent({ model, tools: [look] }), 'Go.', { context: { tenant: 'acme' }, priority });
  const poll = { namespace: 'default', taskQueue: { name: look.policy.taskQueue } };
  const { temporal } = h.client;
  const task = await temporal.withDeadline(Date.now() + 60_000, () =>
    temporal.workflowService.pollActivityTaskQueue(poll),
  );
  await run.cancel();

  const last = model.seen.requests.at(-1);
  expect(task.priority).toMatchObject(priority);
  expect(last.headers.authorization).toBe('Bearer secret-of-acme');
  const history = await temporal.workflow.getHandle(run.id).fetchHistory();
  const bytes = serialize(history).toString();
  expect(bytes).toContain('Do the task.');
  expect(bytes).not.toMatch(/secret-of|\/private/);
});

test('a retry keeps labels, thread and priority, and is no longer listed as failed', async () => {
  const [labels, thread] = [{ tenant: randomUUID() }, randomUUID()];
  const priority = { priorityKey: 1, fairnessKey: 'acme' };
  const run = await h.start(h.agent({ model: h.model([failure(400), text('Done.')]) }), 'Go.', {
    labels,
    thread,
    priority,
  });
  await expect(run.result()).rejects.toMatchObject({ code: 'model_failed' });
  await listed({ labels, state: 'failed' }, [run.id]);

  await run.retry();
  await run.result();
  await listed({ labels, thread, state: 'completed' }, [run.id]);
  expect(await idsOf({ labels, state: 'failed' })).toEqual([]);
  expect((await describeRun(run.id)).priority).toMatchObject(priority);
});

test('unknown outcomes are filtered and paged like runs', async () => {
  const pay = spyTool('pay', 'write', () => Promise.reject(new ToolError('timeout', 'The line went dead.')));
  const model = h.model(({ messages }) => (messages.at(-1).role === 'tool' ? text('Unsure.') : ask('pay')));
  const agent = h.agent({ model, tools: [pay] });
  const [suite, thread] = [randomUUID(), randomUUID()];
  const first = await h.run(agent, 'Go.', { labels: { suite, tenant: "a'" } });
  const second = await h.run(agent, 'Go.', { labels: { suite, tenant: 'b' }, thread });
  const runsOf = async (options) => (await h.client.unknownOutcomes(options)).map(({ runId }) => runId);
  await until(async () => (await runsOf({ labels: { suite }, state: 'completed' })).length === 2);

  expect(await runsOf({ labels: { suite, tenant: "a'" }, agent: agent.name })).toEqual([first.runId]);
  expect(await runsOf({ thread })).toEqual([second.runId]);
  expect(await runsOf({ labels: { suite }, state: 'failed' })).toEqual([]);
  const [oldest, ...more] = await h.client.unknownOutcomes({ labels: { suite }, limit: 1 });
  expect(more).toEqual([]);
  expect((await describeRun(`holdfast-outcome/${oldest.id}`)).searchAttributes.HoldfastLabels).toContain(
    `suite=${suite}`,
  );
  expect(await runsOf({ labels: { suite }, after: oldest })).toEqual([second.runId]);

  const cli = folder({}, { TEMPORAL_ADDRESS: h.address });
  const flags = ['outcomes', '--label', `suite=${suite}`, '--limit', '1'];
  const [, cursor] = /--after (\S+)/.exec((await cli.run(...flags)).stderr);
  expect(await cli.json(...flags, '--after', cursor)).toMatchObject([{ runId: second.runId }]);
});

test('a run that was started without a client is found by its labels and its thread', async () => {
  const [labels, thread, workflowId] = [{ tenant: randomUUID() }, randomUUID(), randomUUID()];
  const args = [{ agent: h.agent({ model: h.model([text('Done.')]) }).name, input: 'Go.', labels, thread }];
  await h.client.temporal.workflow.execute('agentRun', { workflowId, taskQueue: h.taskQueue, args });
  await listed({ labels, thread, state: 'completed' }, [workflowId]);
  expect(await idsOf({ labels, thread: 'another' })).toEqual([]);
});

test.each([
  [{ tenant: undefined }, /the value of "tenant" has to be text/],
  [{ tenant: 'x'.repeat(101) }, /1 to 100 characters/],
  [{ tenant: 'a\nb' }, /control character/],
  [JSON.parse('{"__proto__":"x"}'), /the name "__proto__"/],
  [new Map([['tenant', 'acme']]), /expected an object/],
  [Object.fromEntries([...'abcdefghi'].map((name) => [name, 'x'])), /9 is over the limit of 8/],
])('the labels %p are refused on a run and in a filter', async (labels, message) => {
  await expect(h.client.start('any', 'Go.', { labels })).rejects.toThrow(message);
  await expect(h.client.approvals({ labels })).rejects.toThrow(message);
  expect(() => h.client.list({ labels })).toThrow(message);
});
