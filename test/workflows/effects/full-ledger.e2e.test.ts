// Thousands of writes through the real loop, on the in-memory host. bench/scenarios/ledger.js makes them on a server.
import { agentTool, defineAgent, ToolError } from '../../../src';
import { scriptedModel } from '../../../src/testing';
import { jsonBytes } from '../../../src/text';
import { retryAnswerOf } from '../../../src/workflows/run/ended';
import { undoAnswerOf } from '../../../src/workflows/run/late-undo';
import { Run } from '../../../src/workflows/run/run';
import { spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const MAX_PAYLOAD = 2 * 1024 * 1024;
/** What a checkpoint's conversation may take. */
const MESSAGES = 1_300_000;

const payments = (from, count) =>
  Array.from({ length: count }, (_, n) => ({ tool: 'pay', args: { orderId: `order-${from + n}`, cents: 900 } }));
const inReplies = (from, to) => Array.from({ length: (to - from) / 500 }, (_, n) => payments(from + n * 500, 500));

async function runOf(script, toolOptions, agentOptions) {
  const pay = spyTool('pay', 'write', (_, __, n) => ({ id: `re_${n}` }), toolOptions);
  const model = scriptedModel(script);
  const clerk = agentTool(defineAgent({ name: 'clerk', instructions: 'Pay.', model, tools: [pay] }), {
    description: 'Pays.',
  });
  const agent = defineAgent({
    name: 'main',
    instructions: 'Go.',
    model,
    tools: [pay, clerk],
    onLimit: 'stop',
    ...agentOptions,
  });
  const { host, world } = worldOf(agent);
  const back = await host.runToEnd();
  const refusal = world.notes.find(({ kind }) => kind === 'not_run')?.content;
  const next = [retryAnswerOf(host.run, 'execution', false), undoAnswerOf(host.run, 'execution', false)];
  for (const { carried } of next.filter(({ type }) => type === 'ready')) {
    expect(jsonBytes({ ...carried, checkpoint: carried.checkpoint.state })).toBeLessThan(
      MAX_PAYLOAD - MESSAGES - 260_000,
    );
    expect(new Run(host, host.run.input, carried.checkpoint).ledger.effects).toHaveLength(
      host.run.ledger.effects.length,
    );
  }
  expect(jsonBytes(back)).toBeLessThan(MAX_PAYLOAD);
  return { ...back.ending, paid: pay.calls.length, refusal };
}

const failing = { onLimit: 'fail', onFailure: 'undo' };

test('a run and its sub-agent make 2,000 undoable writes together, and each is undone with its own result', async () => {
  const undone = [];
  const undo = ({ orderId }, { result }) => void undone.push(`${orderId} ${result.id}`);
  const hire = { tool: 'clerk', args: { task: 'Pay.' } };
  const script = [...inReplies(0, 500), hire, ...inReplies(500, 2_500), 'Some are paid.', payments(3_000, 1)];
  const ending = await runOf(script, { undo }, failing);
  expect(ending).toMatchObject({ paid: 2_000, reason: 'side_effects' });
  expect(ending.refusal).toContain('its limit of 2000 writes');
  expect(undone).toEqual(Array.from({ length: 2_000 }, (_, n) => `order-${1_999 - n} re_${2_000 - n}`));
});

test('writes with a key fill the room sooner, and the refusal says after how many', async () => {
  const ending = await runOf(inReplies(0, 2_000), { key: ({ orderId }) => orderId, undo() {} });
  expect(ending.paid).toBeGreaterThan(1_400);
  expect(ending.refusal).toContain(`no more than its ${ending.paid} writes`);
});

test('2,000 undos that are refused, each in its own words, still fit', async () => {
  const undo = ({ orderId }) => Promise.reject(new ToolError('failed', orderId.padEnd(500, '.')));
  const ending = await runOf(inReplies(0, 2_500), { undo }, failing);
  expect(ending.undo.notUndone).toHaveLength(2_000);
});

test('after 100 undos with an unknown outcome, the others wait', async () => {
  const undo = ({ orderId }) => Promise.reject(new Error(orderId.padEnd(500, '.')));
  const { undo: report } = await runOf(inReplies(0, 2_500), { undo }, failing);
  expect([report.unknown.length, report.notUndone.length]).toEqual([100, 1_900]);
  expect(report.notUndone[0].cause).toContain('Settle those');
});
