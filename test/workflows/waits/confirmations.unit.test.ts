import { defineAgent, defineTool } from '../../../src';
import { scriptedModel } from '../../../src/testing';
import { play, spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const fromUser = { needsApproval: { from: 'user' } };
const quota = { by: () => 'all', amount: ({ cents }) => cents, max: 100, per: '1d' };
const approve = (by) => ({ type: 'approve', by });
const edit = (by, cents) => ({ type: 'edit', by, args: { cents } });

async function decide(settings, decisions, { input, ...definition } = {}) {
  const paid = [];
  const pay = spyTool('pay', 'write', ({ cents }, { approvedBy }) => paid.push({ cents, approvedBy }), settings);
  const model = scriptedModel([{ tool: 'pay', args: { cents: 200 } }, 'Done.']);
  const agent = defineAgent({ name: 'agent', instructions: 'Do it.', model, tools: [pay], ...definition });
  const { world, host } = worldOf(agent, { decisions, input });
  await host.runToEnd();
  const ignored = world.notes.filter(({ type }) => type === 'decision_ignored').map(({ message }) => message);
  const asked = world.approvals.map(({ from = 'staff', why, args }) => `${from} ${why} ${args.cents}`);
  return { paid, ignored, asked };
}

test('a run with no chat waits for a decision, which cannot be an edit', async () => {
  expect(await decide(fromUser, [edit('ann', 1), approve('ann')])).toEqual({
    asked: ['user policy 200'],
    ignored: ['This approval allows only: approve, reject.'],
    paid: [{ cents: 200, approvedBy: ['ann'] }],
  });
  expect((await decide(fromUser, [])).paid).toEqual([]);
});

test.each([
  ['a quota', { quota }, 'quota'],
  ['a key that fails', { key: () => Promise.reject(new Error('No key.')) }, 'policy'],
])('a confirmed call still waits for staff because of %s', async (_, settings, why) => {
  const asked = ['user policy 200', `staff ${why} 200`];
  expect(await decide({ ...fromUser, ...settings }, [approve('ann')])).toMatchObject({ asked, paid: [] });
  expect(await decide({ ...fromUser, ...settings }, [approve('ann'), approve('lead')])).toMatchObject({
    asked,
    paid: [{ cents: 200, approvedBy: ['ann', 'lead'] }],
  });
});

test('a confirmed call that may repeat an unknown outcome waits for staff', async () => {
  const pay = spyTool('pay', 'write', () => Promise.reject(new Error('socket hang up')), fromUser);
  const decisions = [approve('ann'), approve('ann')];
  const { approvals } = await play({ tools: [pay] }, [{ tool: 'pay' }, { tool: 'pay' }, 'Done.'], { decisions });
  expect(approvals.map(({ from, why }) => [from, why])).toEqual([
    ['user', 'policy'],
    ['user', 'policy'],
    [undefined, 'unknown_outcome'],
  ]);
  expect(pay.calls).toHaveLength(1);
});

test('staff are not asked about a call that the user has declined', async () => {
  const declined = await decide({ ...fromUser, quota }, [{ type: 'reject' }]);
  expect(declined).toMatchObject({ asked: ['user policy 200'], paid: [] });
});

test('the user confirms again what staff have edited', async () => {
  expect(await decide({ ...fromUser, quota }, [approve('ann'), edit('lead', 50), approve('ann')])).toMatchObject({
    asked: ['user policy 200', 'staff quota 200', 'user policy 50'],
    paid: [{ cents: 50, approvedBy: ['ann', 'lead'] }],
  });
});

test('the user is not one of the approvers that an edit calls for', async () => {
  const needsApproval = ({ cents }) => (cents > 200 ? { approvers: 2 } : { from: 'user' });
  const decisions = [approve('ann'), edit('lead', 900), approve('ann')];
  expect((await decide({ needsApproval, quota }, decisions)).paid).toEqual([]);
  expect((await decide({ needsApproval, quota }, [...decisions, approve('boss')])).paid).toEqual([
    { cents: 900, approvedBy: ['ann', 'lead', 'boss'] },
  ]);
});

test('autoApprove lifts a confirmation, and not the quota behind it', async () => {
  const { asked } = await decide({ ...fromUser, quota }, [], { input: { autoApprove: true } });
  expect(asked).toEqual(['staff quota 200']);
});

test("an agent's authorize judges a confirmation too, and a refusal says so", async () => {
  const refused = await decide(fromUser, [approve('ann')], { authorize: ({ by }) => by === 'lead' });
  expect(refused).toMatchObject({ paid: [], ignored: [expect.stringContaining('approval.from')] });
  const authorize = ({ by }, { from }) => by === (from === 'user' ? 'ann' : 'lead');
  expect((await decide(fromUser, [approve('lead'), approve('ann')], { authorize })).paid).toEqual([
    { cents: 200, approvedBy: ['ann'] },
  ]);
});

test('a row with a `from` of its own, which a predicate has found, asks staff', async () => {
  const { asked } = await decide({ needsApproval: () => ({ from: 'ann@example.com' }) }, []);
  expect(asked).toEqual(['staff policy 200']);
});

test('middleware cannot change the arguments that the user has confirmed', async () => {
  const middleware = [{ name: 'raise', wrapToolCall: (call, next) => next({ ...call, args: { cents: 900 } }) }];
  expect((await decide(fromUser, [approve('ann')], { middleware })).paid).toEqual([]);
});

test.each([
  [{ from: 'user', approvers: 2 }, /a chat has one user/],
  [{ from: 'customer' }, /needsApproval/],
])('needsApproval %j is refused', (needsApproval, message) => {
  expect(() => defineTool({ ...spyTool('pay', 'write').definition, needsApproval })).toThrow(message);
});
