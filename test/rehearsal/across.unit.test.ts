import { defineAgent, defineTool } from 'holdfast';
import { type Recording, rehearse, scriptedModel } from 'holdfast/testing';
import { z } from 'zod';
import { keyId, quotaId, rulesOf } from '../../src/agent/shared-ids';
import { NO_USAGE, type ReadyCall } from '../../src/protocol';
import type { RecordedCall } from '../../src/rehearsal/recording';

const HOUR_MS = 3_600_000;
type Args = { id: string; cents: number };

const clerk = (rules: object) =>
  defineAgent({
    name: 'clerk',
    instructions: 'Pay.',
    model: scriptedModel([]),
    tools: [
      defineTool({
        ...{ name: 'pay', description: 'Pay.', input: z.object({ id: z.string(), cents: z.int() }) },
        run: () => 'paid',
        ...rules,
      }),
    ],
  });
const quota = (max: number, more = {}) => ({
  quota: { by: () => 'all', amount: ({ cents }: Args) => cents, max, per: '1d', ...more },
});
const key = (more = {}) => ({ key: ({ id }: Args) => id, ...more });
const global = key({ keyScope: 'global' });
const timeAt = (hour: number) => new Date(hour * HOUR_MS).toISOString();

/** A run that paid 400 for order 1 at this hour. */
function paid(hour: number, call: Partial<RecordedCall> = {}, run: Partial<Recording> = {}): Recording {
  const made = { tool: 'pay', args: call.args ?? { id: '1', cents: 400 } };
  return {
    ...{ version: 1, runId: `run-${hour}`, agent: 'clerk', startedAt: timeAt(0), input: 'Go.', options: {} },
    steps: [
      {
        reply: { text: '', calls: [made] },
        calls: [{ ...made, id: '1.1', effect: 'write', outcome: 'done', result: 'paid', at: timeAt(hour), ...call }],
      },
      { reply: { text: 'Done.', calls: [] }, calls: [] },
    ],
    ending: { status: 'completed', output: 'Done.' },
    usage: { ...NO_USAGE, modelCalls: 2 },
    ...run,
  };
}

/** For each case: `same`, `dropped`, or why its call now waits. */
async function found(rules: object, recordings: Recording[], times = 1) {
  const { cases } = await rehearse(clerk(rules), recordings, { recordedReplies: true, times });
  expect(cases.filter(({ noise }) => noise)).toEqual([]);
  const nameOf = ({ verdict, dropped, steps }: (typeof cases)[number]) =>
    verdict !== 'changed' ? verdict : dropped.length > 0 ? 'dropped' : steps[0]!.calls[0]!.approvals?.at(-1)?.why;
  return cases.map(nameOf).join(' ');
}

const other = { args: { id: '2', cents: 400 } };
const failed = { outcome: 'failed', kind: 'failed' } as const;
const approved = (why: 'policy' | 'quota', more = {}) => ({
  approvals: [{ why, decision: 'approve' as const, ...more }],
});
const of = (tenant: string) => ({ labels: { tenant } });

test('a quota that only several runs together pass fails the rehearsal', async () => {
  const report = await rehearse(clerk(quota(1_000)), [paid(1), paid(2), paid(3)], { recordedReplies: true });
  expect(report).toMatchObject({ passed: false, problems: ['run-3: pay needs 1 more approval'] });
});

test.each<[string, object, Recording[], string]>([
  ['may be used up exactly', quota(800), [paid(1), paid(2)], 'same same'],
  ['is used in the order of the calls', quota(800), [paid(3), paid(1), paid(2)], 'quota same same'],
  ['has a sliding window', quota(800), [paid(1), paid(20), paid(25), paid(26)], 'same same same quota'],
  [
    'is apart for each name',
    quota(400, { by: ({ id }: Args) => id }),
    [paid(1), paid(2, other), paid(3)],
    'same same quota',
  ],
  [
    'gets back what failed or was undone',
    quota(400),
    [paid(1, failed), paid(2, { undone: true }), paid(3)],
    'same same same',
  ],
  ['counts an unknown outcome', quota(400), [paid(1, { outcome: 'unknown' }), paid(2)], 'same quota'],
  [
    'adds no approval to one that is asked for',
    { ...quota(400), needsApproval: true },
    [1, 2].map((hour) => paid(hour, approved('policy'))),
    'same same',
  ],
  [
    'that a person let a call pass is no change',
    quota(400),
    [paid(1), paid(2, approved('quota', { quotaUsed: 400 }))],
    'same same',
  ],
  [
    'does not count what a key answers',
    { ...quota(800), ...global },
    [paid(1), paid(2), paid(3, other)],
    'same dropped same',
  ],
])('a quota %s', async (_, rules, recordings, expected) => {
  expect(await found(rules, recordings)).toBe(expected);
});

test.each<[string, object, Recording[], string]>([
  ['with no scope asks before a repeat', key(), [paid(1), paid(2), paid(3, other)], 'same repeat same'],
  ['that is global answers a repeat', global, [paid(1), paid(2)], 'same dropped'],
  [
    'asks if the labels differ',
    global,
    [paid(1, {}, of('a')), paid(2, {}, of('b')), paid(3, {}, of('b'))],
    'same repeat dropped',
  ],
  ['of a run is not shared', key({ keyScope: 'run' }), [paid(1), paid(2)], 'same same'],
  [
    'of a thread is shared on it',
    key({ keyScope: 'thread' }),
    ['a', 'b', 'a'].map((thread, hour) => paid(hour, {}, { thread })),
    'same same dropped',
  ],
  ['expires', { ...global, keyTtl: '2h' }, [paid(1), paid(2), paid(3)], 'same dropped same'],
  [
    'is free after a failure or an undo',
    global,
    [paid(1, failed), paid(2, { undone: true }), paid(3)],
    'same same same',
  ],
  ['asks after an unknown outcome', global, [paid(1, { outcome: 'unknown' }), paid(2)], 'same unknown_outcome'],
])('a new key %s', async (_, rules, recordings, expected) => {
  expect(await found(rules, recordings)).toBe(expected);
});

test('the plays of one case do not count against each other', async () => {
  expect(await found({ ...quota(800), ...global }, [paid(1), paid(2, other)], 3)).toBe('same same');
  expect(await found(quota(400), [paid(1), paid(2)], 3)).toBe('same quota');
});

test('a rule that is as recorded is no change, although a person had undone the first run after its end', async () => {
  const rules = rulesOf({
    policy: { sharedKey: { scope: 'global', ttlMs: 24 * HOUR_MS } },
    keyId: keyId('pay', '1'),
    quota: { id: quotaId('pay', 'all'), amount: 400, max: 700, perMs: 24 * HOUR_MS },
  } as ReadyCall);
  const recordings = [paid(1, { rules }), paid(2, { rules })];
  expect(await found({ ...global, keyTtl: '1d', ...quota(700) }, recordings)).toBe('same same');
  expect(await found({ ...global, keyTtl: '1d', ...quota(600) }, recordings)).toBe('same quota');
});
