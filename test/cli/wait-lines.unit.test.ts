import { briefWaits, waitLines } from '../../src/cli/render/wait-lines';

const until = '2030-01-02T03:04:05.000Z';

test.each([
  [
    { type: 'question', question: 'Which?\n✓ forged' },
    /an answer.*\n {2}│ Which\?\n {2}│ ✓/,
    'question: Which? ✓ forged',
  ],
  [{ type: 'event', event: 'paid:42' }, /the event "paid:42", until .* at the latest$/, 'event: paid:42'],
  [{ type: 'sleep' }, /a sleep, until 2030-01-02T03:04:05Z$/, 'sleep until 2030-01-02T03:04:05Z'],
  [{ type: 'delay' }, /its start, until 2030-01-02T03:04:05Z$/, 'delay until 2030-01-02T03:04:05Z'],
  [{ type: 'outage', cause: '503' }, /an outage.*\n {2}│ 503$/, 'outage: 503'],
  [{ type: 'paused', tool: 'pay', cause: 'Why.' }, /a pause, with pay held\n {2}│ Why\.$/, 'paused: Why.'],
  [{ type: 'newer' }, /waits for newer/, 'newer until 2030-01-02T03:04:05Z'],
])('the wait %j is shown, and listed apart from approvals', (subject, whole, brief) => {
  const wait = { ...subject, until };
  const lines = waitLines(wait).map(({ text }) => text);
  expect(lines.join('\n')).toMatch(whole);
  expect(briefWaits({ waiting: 2, waits: [wait] })).toBe(`2 approvals · ${brief}`);
});
