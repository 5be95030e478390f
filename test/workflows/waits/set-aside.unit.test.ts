// What becomes of an approval when a message comes.
import { agentTool, askUser, defineAgent } from '../../../src';
import { scriptedModel } from '../../../src/testing';
import { receiveDecision } from '../../../src/workflows/waits/decisions';
import { spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const NEWS = 'Any news?';
const approve = (by) => ({ type: 'approve', by });
const pay = (cents = 5) => ({ tool: 'pay', args: { cents } });
const notAskedAgain = { type: 'withdrawn', reason: expect.stringContaining('did not ask for the same call again') };

/** `whileReading` is decided during the model call that reads the message. */
async function scene(script, decisions, { whileReading, isLong, ...options } = {}) {
  const paid = [];
  const notified = [];
  const tools = [
    spyTool('pay', 'write', ({ cents }, { approvedBy }) => paid.push({ cents, approvedBy }), {
      needsApproval: true,
      ...options,
    }),
    spyTool('look', 'read'),
    askUser(),
  ];
  const model = scriptedModel(script);
  const onApproval = ({ id }) => void notified.push(id);
  const agent = defineAgent({ name: 'agent', instructions: 'Do it.', model, tools, onApproval });
  const { world, host } = worldOf(agent, {
    decisions,
    async after(name) {
      if (name !== 'holdfast.model' || model.requests.length !== 2 || !whileReading) return;
      if (whileReading === 'cancel') world.cancelled = true;
      else await receiveDecision(host.run, { ...whileReading, approvalId: world.approvals[0].id }, 0);
    },
  });
  if (isLong) host.historyIsLong = () => true;
  const { ending } = await host.runToEnd();
  const noted = (type, field) => world.notes.filter((note) => note.type === type).map((note) => note[field]);
  return { paid, notified, ending, asked: noted('approval', 'approval'), closed: noted('decision', 'decision') };
}

test('a call that is made again keeps the id, the times and the approvers of its approval', async () => {
  const { paid, asked, closed, notified } = await scene(
    [pay(), pay(), pay(), 'Paid.'],
    [approve('a'), NEWS, NEWS, approve('b')],
    { needsApproval: { approvers: 2 } },
  );
  expect(asked.slice(1)).toEqual(['2.1', '3.1'].map((callId) => ({ ...asked[0], callId, approvedBy: ['a'] })));
  expect(closed).toEqual([approve('b')]);
  expect(paid).toEqual([{ cents: 5, approvedBy: ['a', 'b'] }]);
  expect(notified).toEqual([asked[0].id]);
});

test('the model may look something up first', async () => {
  const { paid, asked } = await scene([pay(), { tool: 'look' }, pay(), 'Paid.'], [NEWS, approve('a')]);
  expect(asked[1].id).toBe(asked[0].id);
  expect(paid).toHaveLength(1);
});

test.each([
  ['answers', ['Not paid.']],
  ['changes the arguments', [pay(6), 'Not paid.']],
  ['asks a question', [{ tool: 'ask_user', args: { question: 'Sure?' } }, pay(), 'Not paid.']],
])('the approver is told why the approval has closed if the model %s', async (_, replies) => {
  const { paid, asked, closed } = await scene([pay(), ...replies], [NEWS]);
  expect(closed[0]).toEqual(notAskedAgain);
  expect(new Set(asked.map(({ id }) => id)).size).toBe(asked.length);
  expect(paid).toEqual([]);
});

test.each([
  ['shows another preview', (next) => ({ preview: () => `Balance: ${next()}` })],
  ['needs more people', (next) => ({ needsApproval: () => ({ approvers: next() }) })],
])('a call that now %s is asked about afresh', async (_, optionsOf) => {
  let count = 1;
  const options = optionsOf(() => ++count);
  const { paid, asked } = await scene([pay(), pay(), 'Not paid.'], [NEWS], { ...options, whileReading: approve('a') });
  expect(asked[1].id).not.toBe(asked[0].id);
  expect(asked[1].approvedBy ?? []).toEqual([]);
  expect(paid).toEqual([]);
});

test('each of several calls keeps or loses its own approval', async () => {
  const { paid, asked, closed } = await scene([[pay(1), pay(2)], pay(2), 'Paid.'], [NEWS, approve('a')]);
  expect(asked[2]).toEqual({ ...asked[1], callId: '2.1' });
  expect(closed).toEqual([notAskedAgain, approve('a')]);
  expect(paid).toMatchObject([{ cents: 2 }]);
});

test('one approval runs one call, however often the model makes it', async () => {
  const { paid } = await scene([pay(), [pay(), pay()], 'Paid.'], [NEWS], { whileReading: approve('a') });
  expect(paid).toHaveLength(1);
});

test.each([
  ['an approval runs the call that is made again', approve('a'), [pay()], [5]],
  ['an approval runs nothing that is not made again', approve('a'), [], []],
  ['an edit changes the call that is made again', { type: 'edit', args: { cents: 3 } }, [pay()], [3]],
  ['a rejection answers the call that is made again', { type: 'reject' }, [pay()], []],
])('while the model reads the message, %s', async (_, whileReading, replies, amounts) => {
  const { paid, asked, closed } = await scene([pay(), ...replies, 'Done.'], [NEWS], { whileReading });
  expect(paid.map(({ cents }) => cents)).toEqual(amounts);
  expect([asked.length, closed]).toEqual([1, [whileReading]]);
});

test('a cancel withdraws an approval that is set aside, and says so', async () => {
  const { closed } = await scene([pay(), { tool: 'look' }], [NEWS], { whileReading: 'cancel' });
  expect(closed).toEqual([{ type: 'withdrawn', reason: 'The run was cancelled.' }]);
});

test('a long history keeps an approval for ten messages, and then makes way for a checkpoint', async () => {
  const { asked, closed, ending } = await scene(Array(11).fill(pay()), Array(11).fill(NEWS), { isLong: true });
  expect(asked.map(({ id }) => id)).toEqual(Array(11).fill(asked[0].id));
  expect(closed).toEqual([{ type: 'withdrawn', reason: expect.stringContaining('too many messages') }]);
  expect(ending.status).toBe('continue_as_new');
});

test("a sub-agent's approval is kept too", async () => {
  const tool = spyTool('pay', 'write', undefined, { needsApproval: true });
  const model = scriptedModel([{ tool: 'clerk', args: { task: 'Pay.' } }, pay(), pay(), 'Paid.', 'Done.']);
  const clerk = defineAgent({ name: 'clerk', instructions: 'Help.', model, tools: [tool] });
  const tools = [agentTool(clerk, { description: 'Helps.' })];
  const agent = defineAgent({ name: 'agent', instructions: 'Do it.', model, tools });
  const { world, host } = worldOf(agent, { decisions: [NEWS, approve('a')] });
  await host.runToEnd();
  expect([world.approvals.length, tool.calls.length]).toEqual([1, 1]);
});
