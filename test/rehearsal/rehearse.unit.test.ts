import { defineAgent, defineTool, money } from 'holdfast';
import { type Recording, rehearse, scriptedModel } from 'holdfast/testing';
import { z } from 'zod';
import { reportLines, sideBySide } from '../../src/cli/render/rehearsal';
import { NO_USAGE } from '../../src/protocol';

const clerk = (needsApproval = false, more = {}) =>
  defineAgent({
    name: 'clerk',
    instructions: 'Pay.',
    model: scriptedModel([]),
    tools: [
      defineTool({
        name: 'pay',
        description: 'Pay.',
        input: z.object({
          id: z.string(),
          reason: z.string().optional(),
          cents: z.int().meta(money({ currency: 'USD', unit: 'minor' })),
        }),
        quota: { by: () => 'all', amount: ({ cents }) => cents, max: 1e6, per: '1d' },
        needsApproval,
        run: () => 'paid',
        ...more,
      }),
    ],
  });
const pay = (cents: number, id = '1') => ({ tool: 'pay', args: { id, cents } });
const recording: Recording = {
  version: 1,
  runId: 'r',
  agent: 'clerk',
  startedAt: '2025-01-31T00:00:00.000Z',
  input: 'Go.',
  options: {},
  steps: [
    {
      reply: { text: '', calls: [pay(900)] },
      calls: [{ ...pay(900), id: '1.1', effect: 'write', outcome: 'done', result: 'paid', amount: 900 }],
    },
    { reply: { text: 'Done.', calls: [] }, calls: [] },
  ],
  ending: { status: 'completed', output: 'Done.' },
  usage: { ...NO_USAGE, modelCalls: 2 },
};
const recordedReplies = true;

test.each([
  [[pay(900), 'Other words.'], '1 case: 1 same, 0 changed, 0 inconclusive'],
  [[pay(900), pay(50, '2')], '  pay: 1 more call, +$0.50'],
  [['No.'], '  pay: 1 fewer call, -$9.00'],
  [[pay(700)], '  pay: 1 changed call, -$2.00'],
])('the replies %j are reported as "%s"', async (replies, expected) => {
  const report = await rehearse(clerk(), [recording], { model: scriptedModel(replies) });
  expect(reportLines(report).map(({ text }) => text)).toContain(expected);
});

test('a difference counts in a case that stops early, and nothing is dropped', async () => {
  const { cases } = await rehearse(clerk(), [recording], { model: scriptedModel([pay(50, '2')]) });
  expect(cases[0]).toMatchObject({ verdict: 'changed', added: [pay(50, '2')], dropped: [], changed: [] });
  expect(sideBySide(cases[0]!)).toMatch(/"cents":900.* pay .*"cents":50/);
});

describe('a new call and a recorded one', () => {
  const byId = { key: ({ id }: { id: string }) => id };
  const late = { id: '1', cents: 900, reason: 'It came late.' };
  const totalsOf = async (options: object, args: object, recorded: object = {}) => {
    const [step, last] = recording.steps;
    const steps = [{ ...step!, calls: [{ ...step!.calls[0]!, args: late, ...recorded }] }, last!];
    const model = scriptedModel([{ tool: 'pay', args: { ...late, ...args } }]);
    return reportLines(await rehearse(clerk(false, options), [{ ...recording, steps }], { model })).at(-1)!.text;
  };

  test.each([
    [byId, { id: '2' }, '1 more call, +$9.00'],
    [{}, { reason: 'For Ann Lee.' }, '1 more call, +$9.00'],
    [{}, { id: '2' }, '1 more call, +$9.00'],
    [{}, { id: '2', cents: 950 }, '1 more call, +$9.50'],
    [{ quota: undefined }, { id: '2' }, '1 more call'],
    [{ key: ({ cents }: { cents: number }) => cents }, { cents: 950 }, '1 more call, +$9.50'],
    [byId, { cents: 950, reason: 'Broken.' }, '1 changed call, +$0.50'],
    [{ quota: undefined }, { cents: 950 }, '1 changed call'],
  ])('with the options %j and the arguments %j make %s', async (options, args, expected) => {
    expect(await totalsOf(options, args)).toBe(`  pay: ${expected}`);
  });

  test('are measured alike if the quota is new', async () => {
    expect(await totalsOf({}, { cents: 950 }, { amount: undefined })).toBe('  pay: 1 changed call, +$0.50');
  });
});

test('a stricter rule adds an approval and no side effect', async () => {
  const { problems } = await rehearse(clerk(true), [recording], { recordedReplies });
  expect(problems).toEqual(['r: pay needs 1 more approval']);
});

test('an incomplete recording, a missing agent, a failed check and no recording are no pass', async () => {
  const cut = await rehearse(clerk(), [{ ...recording, incomplete: 'Cut.' }], { model: scriptedModel(['No.']) });
  expect(cut).toMatchObject({ passed: false, cases: [{ verdict: 'inconclusive', dropped: [] }] });
  const other = await rehearse([clerk()], [{ ...recording, agent: 'other' }], { recordedReplies });
  expect(other.problems).toEqual(['r: inconclusive: There is no agent "other".']);
  expect((await rehearse(clerk(), [recording], { recordedReplies, check: () => false })).passed).toBe(false);
  await expect(rehearse(clerk(), [])).rejects.toThrow('no recording');
});

test.each([
  [['No.', 'No.'], false],
  [[pay(1, '2'), pay(2, '3')], false],
  [['No.', pay(900), 'Done.'], true],
])('playing twice tells a change from noise: %j', async (replies, noise) => {
  const report = await rehearse(clerk(), [recording], { model: scriptedModel(replies), times: 2, concurrency: 1 });
  expect(report).toMatchObject({ passed: false, cases: [{ verdict: 'changed', noise }] });
});

test('no request is made that could pass the limit', async () => {
  const model = scriptedModel(['No.']);
  const report = await rehearse(clerk(), [recording], { model: { ...model, cost: () => 6 } });
  expect(report.cases[0]).toMatchObject({ verdict: 'inconclusive', stopped: { because: 'cost_limit' } });
  expect(model.requests).toEqual([]);
});
