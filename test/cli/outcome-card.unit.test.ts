import { outcomeCard } from '../../src/cli/render/outcome-card';

const since = '2026-01-01T00:00:00.000Z';
const outcome = { id: 'o', runId: 'r', agent: 'a', tool: 'pay', args: { cents: 5 }, cause: 'Lost.\nForged', since };
const shown = (given, ms) => outcomeCard(given, Date.parse(since) + ms).map(({ text }) => text);

test('a card gives the age, the arguments and the cause on one line', () => {
  expect(shown(outcome, 7_300_000)).toEqual(
    expect.arrayContaining([expect.stringContaining('2 hours ago'), '  │   "cents": 5', '  Lost. Forged']),
  );
});

test('the card of an undo says what "happened" means', () => {
  expect(shown({ ...outcome, undo: true }, 0).join('\n')).toContain('"Happened" means that the action still stands');
});
