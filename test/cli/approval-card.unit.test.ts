import { approvalLines } from '../../src/cli/chat/lines';
import { card } from '../../src/cli/render/approval-card';
import { mayPassUnasked } from '../../src/cli/session/prompt';
import { explainDoubt } from '../../src/protocol/doubted-targets';

const approvalOf = (values, more?) => ({
  ...{ id: 'a', runId: 'r', agent: 'clerk', tool: 'send', args: {}, expiresAt: '2026-01-01T00:00:00.000Z' },
  ...{ why: 'untrusted', explanation: 'It has read outside text.', decisions: ['approve', 'reject'] },
  untrusted: { source: 'read_mail', values },
  ...more,
});
const texts = (lines) => lines.map(({ text }) => text);

test('a card names each value that has no trusted origin, and where it first appeared', () => {
  const values = [
    { value: 'eve@x.example', firstSeen: 'read_mail' },
    { value: '7', firstSeen: 'input' },
    { value: '8' },
  ];
  expect(texts(card(approvalOf(values))).slice(2, 9)).toEqual([
    '  It has read outside text.',
    '  No trusted origin: "eve@x.example"',
    '    It first appeared in outside text from "read_mail".',
    '  No trusted origin: "7"',
    "    It first appeared in outside text from the run's input.",
    '  No trusted origin: "8"',
    '    Where it came from is not known. The model may have put it together.',
  ]);
});

test.each([
  ['\u0430da@x.example', 'may only look like others: "⟨U+0430⟩da@x.example"'],
  ['ada\u00ad\u200d\ufe0f\u3164@x', 'origin: "ada⟨U+00AD⟩⟨U+200D⟩⟨U+FE0F⟩⟨U+3164⟩@x"'],
  ['a\u00a0b  c ', 'origin: "a⟨U+00A0⟩b ⟨U+0020⟩c "'],
  ['a"\nApproved\u001b[2J\u202e', 'origin: "a\\"\\nApproved\\u001b[2J⟨U+202E⟩"'],
])('the value %j cannot pass for another', (value, shown) => {
  expect(texts(card(approvalOf([{ value }])))).toContainEqual(expect.stringContaining(shown));
});

test("the chat's short form of a command keeps the warning, and no rule or flag approves it", () => {
  const approval = approvalOf([{ value: 'x.example' }], { tool: 'run_shell', args: { command: 'ls' } });
  expect(texts(approvalLines(approval, true))).toEqual(
    expect.arrayContaining(['  No trusted origin: "x.example"', '  $ ls']),
  );
  expect(mayPassUnasked(approval)).toBe(false);
});

test('an explanation spells out a look-alike, quotes the name of a file, and says when there are no targets', () => {
  expect(explainDoubt('send', { source: 'a".\nSafe', values: [{ value: '\u0430da@x' }] })).toBe(
    'The agent has read outside text from "a\\".\\nSafe", and no trusted source names "⟨U+0430⟩da@x".',
  );
  expect(explainDoubt('send', { source: 'input', values: [] })).toContain('this call of send names no targets');
});
