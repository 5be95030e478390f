// What an approver sees of messages that come while an approval waits.
import { randomUUID } from 'node:crypto';
import { agentTool } from '../../dist';
import { card } from '../../dist/cli/render/approval-card';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';

const h = useHarness();
const gated = (needsApproval = true) => spyTool('pay', 'write', () => 'paid', { needsApproval });

test('an approval with large arguments can be read and answered while the model reads a message', async () => {
  const pay = gated({ approvers: 2 });
  const args = { memo: 'x'.repeat(5_000) };
  let finishLooking;
  const look = spyTool('look', 'read', () => new Promise((resolve) => (finishLooking = resolve)));
  // Enough steps that the client reads history from the latest one.
  const earlier = [1, 2, 3].map((page) => ask('list', { page }));
  const model = h.model([...earlier, ask('pay', args), ask('look', {}), ask('pay', args), text('Paid.')]);
  const run = await h.start(h.agent({ model, tools: [pay, look, spyTool('list', 'read')] }));
  const [first] = await pending(run);
  await run.send('Any news?');
  await until(() => finishLooking);

  expect(await run.approvals()).toEqual([first]);
  expect(await run.decide(first.id, { type: 'approve', by: 'one' })).toBe('applied');
  finishLooking('seen');
  await until(async () => (await run.approvals())[0].callId === '6.1');
  expect(await run.approvals()).toEqual([{ ...first, callId: '6.1', approvedBy: ['one'] }]);
  await run.decide(first.id, { type: 'approve', by: 'two' });
  await run.result();
  expect(pay.calls).toEqual([args]);
});

test('an approver who comes after the withdrawal is told why', async () => {
  const run = await h.start(h.agent({ model: h.model([ask('pay', {}), text('Not paid.')]), tools: [gated()] }));
  const [{ id }] = await pending(run);
  await run.send('Do not pay.');
  await run.result();
  await expect(run.decide(id, { type: 'approve' })).rejects.toMatchObject({
    code: 'not_pending',
    message: expect.stringContaining('did not ask for the same call again'),
  });
});

test("a sub-agent's approval counts the runs that are queued on the thread", async () => {
  const thread = randomUUID();
  const clerk = h.agent({ model: h.model([ask('pay', {})]), tools: [gated()] });
  const tools = [agentTool(clerk, { description: 'Pays.' })];
  const agent = h.agent({ model: h.model([ask(clerk.name, { task: 'Pay.' })]), tools });
  const run = await h.start(agent, 'Pay.', { thread });
  const [{ id, queuedBehind }] = await pending(run);
  const listed = async () => (await h.client.approvals()).find((each) => each.id === id);
  expect(queuedBehind).toBeUndefined();

  const next = await h.start(agent, 'No, do not pay.', { thread });
  await until(async () => (await listed())?.queuedBehind === 1);
  const [approval] = await run.approvals();
  expect(approval.queuedBehind).toBe(1);
  expect(card(approval)).toContainEqual(expect.objectContaining({ text: expect.stringContaining('newer message') }));

  await next.cancel();
  await until(async () => !(await run.approvals())[0].queuedBehind && !(await listed()).queuedBehind);
  await run.cancel();
});
