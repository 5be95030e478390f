import { controlOf, narrowed, pathOf, problemsByPath } from '../../console/edit/schema';
import { dollars, revealed, span, words } from '../../console/format';
import { Conversation } from '../../console/runs/conversation';
import { z } from 'zod';
import { describeIssues } from '../../src/agent/definition';
import { toJsonSchema } from '../../src/agent/schema/read';

function entriesOf(...events) {
  const conversation = new Conversation();
  for (const event of events) conversation.add({ runId: 'run', agent: 'support', ...event });
  return conversation.entries;
}

describe('a conversation', () => {
  const piece = (offset, text) => ({ type: 'text', step: 1, offset, text });

  test('shows streamed text once when a piece comes again, and drops that of a retried attempt', () => {
    expect(entriesOf(piece(0, 'Hel'), piece(3, 'lo'), piece(0, 'Hello!'))).toMatchObject([{ text: 'Hello!' }]);
    expect(entriesOf(piece(0, 'Wrong'), { type: 'retry', step: 1 }, piece(0, 'Ri'))).toMatchObject([{ text: 'Ri' }]);
  });

  test('drops a reply that the end of the run cut off', () => {
    expect(entriesOf(piece(0, 'Hel'), { type: 'end', ending: {} })).toMatchObject([{ type: 'end' }]);
  });

  test('shows the ending of a run that went on after an undo', () => {
    const call = { type: 'tool', callId: '1.1', tool: 'pay', args: {}, status: 'done' };
    const report = { undone: [{ runId: 'run', callId: '1.1' }], notUndone: [], unknown: [] };
    const undo = [
      { type: 'undo_requested', whileOpen: true },
      { type: 'undo_finished', report },
    ];
    expect(entriesOf(call, ...undo, { type: 'end', ending: {} })).toMatchObject([
      { reversal: { status: 'undone' } },
      { type: 'note' },
      { type: 'end' },
    ]);
  });

  test("keeps a call, its undo and a sub-agent's call of the same id apart", () => {
    const call = { type: 'tool', callId: '1.1', tool: 'pay', args: {}, status: 'done' };
    expect(
      entriesOf({ ...call, type: 'tool_start' }, { ...call, runId: 'run/1.1' }, call, { ...call, undo: true }),
    ).toMatchObject([
      { runId: 'run', undo: undefined, result: { status: 'done' } },
      { runId: 'run/1.1' },
      { runId: 'run', undo: true },
    ]);
  });

  test("gives each undo a row, and marks the call that it is about, though a sub-agent's is just like it", () => {
    const call = { type: 'tool', callId: '1.1', tool: 'pay', args: {}, status: 'done' };
    const failed = { ...call, undo: true, callRunId: 'run/2.1', status: 'failed', content: 'No.' };
    expect(entriesOf(call, { ...call, runId: 'run/2.1' }, failed, { ...call, undo: true })).toMatchObject([
      { runId: 'run', reversal: { status: 'undone' } },
      { runId: 'run/2.1', reversal: { status: 'notUndone', cause: 'No.' } },
      { undo: true, result: { status: 'failed' } },
      { undo: true, result: { status: 'done' } },
    ]);
  });
});

describe('the edit form', () => {
  test.each([
    ['text', z.email().nullable()],
    ['number', z.int().default(1)],
    ['choice', z.enum(['a', 'b']).nullable()],
    ['list', z.array(z.string())],
    ['group', z.object({ a: z.string() })],
    ['text', z.union([z.string(), z.number()])],
    ['list', z.tuple([z.string()], z.number())],
    ['group', z.record(z.string(), z.string())],
  ])('has a %s control for schema %#', (control, schema) => {
    expect(controlOf(narrowed(toJsonSchema('schema', schema), undefined).schema)).toBe(control);
  });

  test("finds each field in the worker's message, whatever its name", () => {
    const schema = z.object({ 'ship to': z.array(z.object({ zip: z.string('No zip') })), id: z.string('No id') });
    const message = `${describeIssues(schema.safeParse({ 'ship to': [{}] }).error)}; Too late`;
    const zip = pathOf(pathOf(pathOf('', 'ship to'), 0), 'zip');
    expect(Object.fromEntries(problemsByPath(message, [zip, 'id']))).toEqual({
      [zip]: 'No zip',
      id: 'No id',
      '': 'Too late',
    });
  });
});

test.each([
  [words('orderID'), 'Order id'],
  [words('send_email'), 'Send email'],
  [dollars(0.00042), '$0.00042'],
  [dollars(1_234.5), '$1,234.50'],
  [span(59_000), 'under a minute'],
  [span(119 * 60_000), '119 minutes'],
  [span(71 * 3_600_000), '2 days'],
  [revealed('a\u202eb\u001b\n👩‍💻'), 'a⟨U+202E⟩b⟨U+001B⟩\n👩‍💻'],
])('%j reads as %j', (actual, expected) => expect(actual).toBe(expected));
