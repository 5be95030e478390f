import { agentTool, defineAgent } from '../../../src';
import { scriptedModel, testRun } from '../../../src/testing';
import { spyTool } from '../../support/play';

const pay = (cents = 5) => ({ tool: 'pay', args: { cents } });
const approve = (by) => ({ type: 'approve', by });

function clerk(script, { tool, ...rest } = {}) {
  const heard = [];
  const agent = defineAgent({
    name: 'clerk',
    instructions: 'Do it.',
    model: scriptedModel(script),
    tools: [spyTool('pay', 'write', () => 'paid', { needsApproval: true, ...tool })],
    onApprovalClosed: (approval, outcome, run) => void heard.push({ approval, outcome, run }),
    ...rest,
  });
  return { agent, heard };
}

test.each([
  ['approved', approve('ann')],
  ['edited', { type: 'edit', args: { cents: 1 }, by: 'ann' }],
  ['rejected', { type: 'reject', reason: 'No.', by: 'ann' }],
  ['expired', undefined, { type: 'expired' }],
  ['withdrawn after a message', 'Stop.', { type: 'withdrawn', reason: expect.stringContaining('new message') }],
])('the hook hears once of an approval that is %s', async (_, decision, outcome = decision) => {
  const { agent, heard } = clerk([pay(), 'Done.']);
  const context = { tenant: 'acme' };
  const { approvals, runId } = await testRun(agent, 'Go.', { decisions: decision && [decision], context });
  expect(heard).toEqual([{ approval: approvals[0], outcome, run: { runId, context } }]);
});

test('it hears of a settlement', async () => {
  const { agent, heard } = clerk([pay(), pay(), 'Done.'], { tool: { needsApproval: false } });
  const happened = { type: 'happened', result: 'paid', by: 'ann' };
  await testRun(agent, 'Go.', { faults: [{ type: 'lost_worker', tool: 'pay' }], decisions: [happened] });
  expect(heard).toMatchObject([{ approval: { why: 'unknown_outcome' }, outcome: happened }]);
});

test('it names all approvers, and the call that took the approval over', async () => {
  const { agent, heard } = clerk([pay(), pay(), 'Done.'], { tool: { needsApproval: { approvers: 2 } } });
  await testRun(agent, 'Go.', { decisions: [approve('ann'), 'Any news?', approve('bob')] });
  expect(heard).toMatchObject([{ approval: { callId: '2.1', approvedBy: ['ann', 'bob'] }, outcome: approve('bob') }]);
});

test('it hears of an approval that a limit withdraws', async () => {
  const { agent, heard } = clerk([pay(), 'Done.'], { limits: { modelCalls: 1 }, onLimit: 'fail' });
  expect((await testRun(agent, 'Go.', { decisions: ['Any news?'] })).status).toBe('failed');
  expect(heard).toMatchObject([{ outcome: { type: 'withdrawn' } }]);
});

test("a sub-agent's hook is told the sub-agent's run", async () => {
  const { agent, heard } = clerk([pay(), 'Paid.']);
  const model = scriptedModel([{ tool: 'clerk', args: { task: 'Pay.' } }, 'Done.']);
  const tools = [agentTool(agent, { description: 'Pays.' })];
  const boss = defineAgent({ name: 'boss', instructions: 'Delegate.', model, tools });
  const { approvals } = await testRun(boss, 'Go.', { decisions: [approve('ann')] });
  expect(heard).toMatchObject([{ outcome: approve('ann'), run: { runId: approvals[0].runId } }]);
});

test('it comes after the last attempt of onApproval, and failing hooks change nothing', async () => {
  const order = [];
  const failing = (name) => () => {
    order.push(name);
    throw new Error('The chat is down.');
  };
  const { agent } = clerk([pay(), 'Done.'], { onApproval: failing('open'), onApprovalClosed: failing('closed') });
  const { output, calls } = await testRun(agent, 'Go.', { decisions: [approve('ann')] });
  expect([output, calls.length]).toEqual(['Done.', 1]);
  expect(order).toEqual([...Array(20).fill('open'), ...Array(20).fill('closed')]);
});
