import { agentTool, defineAgent, ToolError } from '../../../src';
import { isMadeBy } from '../../../src/protocol';
import { scriptedModel } from '../../../src/testing';
import { receiveSettled } from '../../../src/workflows/calls/news';
import { fromRecord, toRecord } from '../../../src/workflows/effects/side-effect';
import { play, spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const HAPPENED = { type: 'happened', result: 'sent at noon' };
const [A, B] = ['a', 'b'].map((to) => ({ tool: 'mail', args: { to } }));
const lost = () => Promise.reject(new ToolError('timeout', 'No answer.'));
const mailTool = () => spyTool('mail', 'write', (_, __, number) => (number === 1 ? lost() : 'sent'));
const texts = ({ messages }) => messages.filter(({ role }) => role !== 'assistant').map(({ content }) => content);

test('a write that is settled as happened during a model call holds back each call of that reply', async () => {
  const mail = mailTool();
  const model = scriptedModel([A, [B, A], B, 'Done.']);
  const { host, world } = worldOf(defineAgent({ name: 'agent', instructions: 'Mail.', model, tools: [mail] }), {
    async after(name, { step }) {
      if (name !== 'holdfast.model' || step !== 2) return;
      await receiveSettled(host.run, { id: host.run.ledger.openOutcomes[0], settlement: HAPPENED });
    },
  });
  const { ending } = await host.runToEnd();
  expect(mail.calls).toEqual([A.args, B.args]);
  expect(world.notes.filter(({ callId }) => callId?.startsWith('2.'))).toMatchObject([
    { status: 'failed', kind: 'not_run' },
    { status: 'done', content: expect.stringContaining('sent at noon') },
  ]);
  expect(ending.unknownOutcomes).toEqual([]);
});

test("what is settled in a sub-agent is told to its caller's model too", async () => {
  const mail = mailTool();
  const clerk = defineAgent({ name: 'clerk', instructions: 'Mail.', model: scriptedModel([]), tools: [mail] });
  const { requests, unknownOutcomes } = await play(
    { tools: [mail, agentTool(clerk, { description: 'Mails.' })] },
    [A, { tool: 'clerk', args: { task: 'Mail.' } }, B, 'Finished.', 'Done.'],
    { decisions: [HAPPENED] },
  );
  expect(texts(requests.at(-1)).at(-1)).toMatch(/mail {"to":"a"}.* did happen/);
  expect(unknownOutcomes).toEqual([]);
});

test('the undo of an idempotent tool that gets no answer is unknown', async () => {
  const { undo } = await play(
    { tools: [spyTool('mail', 'idempotent', undefined, { undo: lost })], onFailure: 'undo' },
    [A],
  );
  expect(undo).toMatchObject({ notUndone: [], unknown: [{ tool: 'mail' }] });
});

test("a tool's error cannot pass its call off as an undo, and an entry of 0.2.0 is read by its cause", () => {
  const cause = 'Its undo may or may not have happened. The bank said so.';
  const named = { runId: 'run', callId: '1.1', tool: 'pay', brief: '{}' };
  expect(fromRecord(toRecord({ ...named, outcome: { type: 'unknown', cause } })).outcome.type).toBe('unknown');
  expect(fromRecord({ ...named, doubt: cause }).outcome.type).toBe('undo_unknown');
});

test.each([
  ['orders', true],
  ['orders/1.1/12.3', true],
  ['orders/7', false],
  ['orders-2', false],
])('whether a call of %s counts as made by the run "orders": %s', (runId, expected) => {
  expect(isMadeBy({ runId, callId: '1.1' }, 'orders')).toBe(expected);
});
