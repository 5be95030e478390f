import { agentTool, defineAgent } from '../../../src';
import { scriptedModel } from '../../../src/testing';
import { play, spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const approve = (by) => ({ type: 'approve', by });
const edit = (by, cents) => ({ type: 'edit', by, args: { cents } });

/** A payment needs a person for each 100 cents. */
async function decide(decisions, { cents = 200, ...definition } = {}) {
  const paid = [];
  const pay = spyTool('pay', 'write', ({ cents }, { approvedBy }) => paid.push({ cents, approvedBy }), {
    needsApproval: ({ cents }) => ({ approvers: cents / 100, timeout: '3d' }),
  });
  const model = scriptedModel([{ tool: 'pay', args: { cents } }, 'Done.']);
  const agent = defineAgent({ name: 'agent', instructions: 'Do it.', model, tools: [pay], ...definition });
  const { world, host } = worldOf(agent, { decisions });
  await host.runToEnd();
  const ignored = world.notes.filter(({ type }) => type === 'decision_ignored').map(({ because }) => because);
  return { paid, ignored, approvals: world.approvals };
}

test('two approvers are two named people, however a name is written', async () => {
  expect(await decide([approve('lead-1'), approve(' LEAD-1'), approve(), approve('lead-2')])).toMatchObject({
    paid: [{ cents: 200, approvedBy: ['lead-1', 'lead-2'] }],
    ignored: ['already_approved', 'not_allowed'],
  });
});

test.each([
  ['one approval of two', [approve('a')]],
  ['a rejection after an approval', [approve('a'), { type: 'reject', by: 'b' }, approve('c')]],
  ['an edit after an approval', [approve('a'), edit('b', 200), approve('b')]],
  ['an edit to an amount that needs fewer people', [edit('a', 100)]],
  ['an edit to an amount that needs more people', [edit('a', 300), approve('b')]],
])('%s runs nothing', async (_, decisions) => {
  expect((await decide(decisions)).paid).toEqual([]);
});

test('an edit is asked about under a new id, and counts as the approval of its author', async () => {
  const { paid, approvals } = await decide([approve('a'), edit('b', 100), approve('a')]);
  expect(paid).toEqual([{ cents: 100, approvedBy: ['b', 'a'] }]);
  expect(new Set(approvals.map(({ id }) => id)).size).toBe(2);
});

test('one approver cannot edit a call past the amount that needs two', async () => {
  expect((await decide([edit('a', 200)], { cents: 100 })).paid).toEqual([]);
});

test("an approval has its own timeout, and the run's task", async () => {
  const [{ requestedAt, expiresAt, task }] = (await decide([])).approvals;
  expect((Date.parse(expiresAt) - Date.parse(requestedAt)) / 86_400_000).toBeCloseTo(3);
  expect(task).toBe('Go.');
});

test.each([
  ['refuses', () => false],
  ['gives anything but true', () => 'yes'],
  ['throws', () => Promise.reject(new Error('The directory is down.'))],
])('when authorize %s, no kind of decision changes anything', async (_, forOthers) => {
  const authorize = ({ by }) => by === 'lead' || forOthers();
  const decisions = [approve('x'), edit('x', 300), { type: 'reject', by: 'x' }, approve('lead')];
  expect(await decide(decisions, { cents: 100, authorize })).toMatchObject({
    paid: [{ cents: 100, approvedBy: ['lead'] }],
    ignored: ['unauthorized', 'unauthorized', 'unauthorized'],
  });
});

test("a caller's authorize holds for the approvals of its sub-agent", async () => {
  const pay = spyTool('pay', 'write', undefined, { needsApproval: true });
  const clerk = defineAgent({ name: 'clerk', instructions: 'Help.', model: scriptedModel([]), tools: [pay] });
  const { approvals } = await play(
    { tools: [agentTool(clerk, { description: 'Helps.' })], authorize: ({ by }) => by === 'lead' },
    [{ tool: 'clerk', args: { task: 'Pay.' } }, { tool: 'pay' }, 'Not paid.', 'Done.'],
    { decisions: [approve('intern')] },
  );
  expect(approvals).toHaveLength(1);
  expect(pay.calls).toEqual([]);
});
