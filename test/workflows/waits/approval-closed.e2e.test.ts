import { randomUUID } from 'node:crypto';
import { agentTool } from '../../../src';
import { pending, spyTool, until, useHarness } from '../../support/harness';
import { ask, asks, text } from '../../support/model-server';

const h = useHarness();

function clerk(definition = {}, tool = {}) {
  const heard = [];
  const agent = h.agent({
    model: h.model([ask('pay'), text('Done.')]),
    tools: [spyTool('pay', 'write', () => 'paid', { needsApproval: true, ...tool })],
    onApprovalClosed: ({ id }, outcome, { runId }) => void heard.push({ id, outcome, runId }),
    ...definition,
  });
  return { agent, heard };
}

async function childrenOf(run) {
  const { events } = await h.client.temporal.workflow.getHandle(run.id).fetchHistory();
  return events.flatMap((each) => each.childWorkflowExecutionStartedEventAttributes?.workflowExecution ?? []);
}

test('a run ends while onApproval still hangs, and onApprovalClosed follows that', async () => {
  let release, told;
  const onApproval = (_, run) => new Promise((resolve) => ([release, told] = [resolve, run]));
  const { agent, heard } = clerk({ onApproval });
  const run = await h.start(agent);
  await until(() => release);
  expect(await run.waits()).toEqual([]);
  const [{ id }] = await pending(run);
  await run.decide(id, { type: 'approve', by: 'ann' });
  expect([(await run.result()).output, told.runId, heard]).toEqual(['Done.', run.id, []]);
  release();
  await until(() => heard.length > 0);
  expect(heard).toEqual([{ id, outcome: { type: 'approve', by: 'ann' }, runId: run.id }]);
});

test('a hook that fails is tried again after its run was cancelled', async () => {
  const heard = [];
  const onApprovalClosed = (_, outcome) => {
    if (heard.push(outcome) === 1) throw new Error('The chat is down.');
  };
  const run = await h.start(clerk({ onApprovalClosed }).agent);
  await pending(run);
  await run.cancel();
  await until(() => heard.length === 2);
  expect(heard[1]).toEqual({ type: 'withdrawn', reason: expect.stringContaining('cancelled') });
});

test("a terminated run's approval is withdrawn", async () => {
  const { agent, heard } = clerk();
  const run = await h.start(agent);
  await until(async () => (await childrenOf(run)).length > 0);
  await h.client.temporal.workflow.getHandle(run.id).terminate();
  await until(() => heard.length > 0);
  expect(heard[0].outcome).toEqual({ type: 'withdrawn', reason: 'The run was terminated or reset.' });
});

test('each approval of a sub-agent is heard of once, also when they expire together', async () => {
  const model = h.model([asks(...[1, 2, 3].map((n) => ['pay', { n }])), text('Done.')]);
  const { agent, heard } = clerk({ model, approvalTimeout: 1 });
  const tools = [agentTool(agent, { name: 'clerk', description: 'Pays.' })];
  const { runId } = await h.run(h.agent({ model: h.model([ask('clerk', { task: 'Pay.' }), text('Done.')]), tools }));
  await until(() => heard.length === 3);
  expect(new Set(heard.map(({ id }) => id)).size).toBe(3);
  expect(heard).toMatchObject(Array(3).fill({ outcome: { type: 'expired' }, runId: expect.stringContaining(runId) }));
});

test("an approval is withdrawn when another run's call answers it by its key", async () => {
  const key = randomUUID();
  const keyed = () => clerk({}, { key: () => key, keyScope: 'global' });
  const { agent, heard } = keyed();
  const [first, second] = [await h.start(keyed().agent), await h.start(agent)];
  const [[{ id }]] = await Promise.all([pending(first), pending(second)]);
  await first.decide(id, { type: 'approve' });
  await second.result();
  const { outcome } = await until(() => heard[0]);
  expect(outcome).toEqual({ type: 'withdrawn', reason: expect.stringContaining('same key') });
});

test('forgetting a customer removes the workflow of the hooks', async () => {
  const labels = { customer: randomUUID() };
  const run = await h.start(
    clerk({ approvalTimeout: 1, onApprovalClosed: () => Promise.reject(new Error('Down.')) }).agent,
    'Go.',
    { labels },
  );
  await run.result();
  const [{ workflowId }] = await childrenOf(run);
  await until(async () => (await h.client.forget({ labels, dryRun: true }).catch(() => undefined))?.runs.length);
  expect((await h.client.forget({ labels })).runs).toEqual([run.id]);
  await expect(h.client.temporal.workflow.getHandle(workflowId).describe()).rejects.toThrow('not found');
});

test('an agent without the hook starts no workflow for it', async () => {
  const run = await h.start(clerk({ onApprovalClosed: undefined, onApproval() {}, approvalTimeout: 1 }).agent);
  await run.result();
  expect(await childrenOf(run)).toEqual([]);
});
