import { AgentClient } from '../../src/client';
import { executionsOf, names, serve } from '../support/histories';

const sideEffectsOf = async (name) =>
  (await new AgentClient(serve(executionsOf(name))).get(name).sideEffects()).map(({ runId, callId, tool, status }) =>
    `${runId.slice(name.length)} ${callId} ${tool} ${status}`.trim(),
  );

test.each([
  ['local-read', []],
  ['failed-with-undo', ['1.2 mail done', '1.3 hold done', '1.4 wire unknown']],
  ['lost-write', ['1.1 pay unknown']],
  ['lost-write-happened', ['1.1 pay done']],
  ['lost-write-not-happened', ['2.1 pay done']],
  ['continue-as-new', ['1.1 book done']],
  ['sub-agent', ['/1.1 1.1 book done']],
  ['sub-agent-terminated', []],
  // It booked before the reset, and again after a person had approved that.
  ['reset-while-waiting', ['1.1 book done', '1.1 book done']],
  ['outage-and-retry', ['1.1 pay done']],
])('what stands of the recorded run %s', async (name, expected) => {
  expect(await sideEffectsOf(name)).toEqual(expected);
});

async function all(rows) {
  const found = [];
  for await (const row of rows) found.push(row);
  return found;
}

const recorded = (name) => new AgentClient(serve(executionsOf(name)));

test('both lists read every recorded run, whichever release made it', async () => {
  const rows = [];
  for (const name of names)
    rows.push(...(await all(recorded(name).sideEffects())), ...(await all(recorded(name).decisions())));
  expect(rows.length).toBeGreaterThan(100);
  expect(rows.filter(({ agent, tool, time, args }) => !agent || !tool || !time || !args)).toEqual([]);
});

test.each([
  ['continue-as-new', [{ tool: 'book', status: 'done', canUndo: true }]],
  ['outage-and-retry', [{ tool: 'pay', status: 'done', canUndo: true }]],
  ['pending-approval', [{ approvedBy: ['ops'], editedBy: 'ops', canUndo: false }]],
  ['two-approvers', [{ approvedBy: ['lead-1', 'lead-2'] }]],
  ['quota-edited', [{ amount: 1 }, { amount: 4 }]],
  ['key-race', [{ status: 'done' }]],
  ['keep-files', [{ tool: 'write_file', status: 'undone', canUndo: false }]],
  ['lost-write-settled-by-worker', [{ status: 'done', settledBy: 'holdfast worker' }]],
  ['reset-while-waiting', [{ canUndo: false }, { canUndo: false }]],
  ['reset-with-two-hand-backs', [{ runId: 'reset-with-two-hand-backs/1.1', rootRunId: 'reset-with-two-hand-backs' }]],
  [
    'failed-with-undo',
    [
      { tool: 'wire', status: 'unknown', canUndo: false, cause: expect.any(String) },
      { tool: 'hold', status: 'done', canUndo: false, cause: expect.any(String) },
      { tool: 'mail', status: 'done', canUndo: false, cause: undefined },
      { tool: 'book', status: 'undone', canUndo: false },
    ],
  ],
])('the side effects of the recorded run %s, newest first', async (name, expected) => {
  expect(await all(recorded(name).sideEffects())).toMatchObject(expected);
});

test.each([
  ['expired-approval', ['expired']],
  ['two-approvers', ['approve', 'approve']],
  ['reset-after-end', ['reject', 'approve']],
  ['cancel', ['withdrawn']],
])('the decisions of the recorded run %s, newest first', async (name, expected) => {
  expect((await all(recorded(name).decisions())).map(({ decision }) => decision)).toEqual(expected);
});
