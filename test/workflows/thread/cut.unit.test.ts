import { takerAmong, withIdsOf } from '../../../src/protocol';
import { hash, jsonBytes } from '../../../src/text';
import { withSummary } from '../../../src/workflows/policy/compaction';
import { rulesOf } from '../../../src/workflows/rules';
import { cutOf } from '../../../src/workflows/thread/cut';

const rules = { ...rulesOf({}), marksNotices: true };
const turn = (id, more) => [
  { role: 'user', content: 'Yes.', id, ...more },
  { role: 'assistant', content: `Reply to ${id}.` },
];

function cut(messages, ...ids) {
  const { kept, at } = cutOf(messages, { replaced: { id: ids[0], text: 'Yes.' }, ids }, rules);
  return [kept.length, at];
}

test('a cut goes by the id, and takes no other message with the same words', () => {
  const messages = [...turn('a'), ...turn('b'), ...turn('c')];
  expect(cut(messages, 'b', 'c')).toEqual([2, 'message']);
  expect(cut(messages, 'never began', 'c')).toEqual([4, 'summary']);
});

test('a cut never takes a summary, which also stands for the turns that stay', () => {
  const whole = [...turn('a'), ...turn('b', { task: true }), ...turn('c'), ...turn('d')];
  const messages = withSummary(whole, 100_000, 4, 'They agreed.', [], rules);
  const afterSummary = messages.length - 4;
  expect(cut(messages, 'a', 'b', 'c', 'd')).toEqual([afterSummary, 'summary']);
  expect(cut(messages, 'b', 'c', 'd')).toEqual([afterSummary, 'summary']);
  expect(cut(messages, 'c', 'd')).toEqual([afterSummary, 'message']);
});

test('a thread keeps its latest 8,000 ids within a bound', () => {
  const old = Array.from({ length: 20_000 }, (_, index) => hash(`event-${index}`));
  const taken = withIdsOf({ runId: 'run', idHashes: [hash('run'), hash('steering')] }, old);
  expect(jsonBytes(taken)).toBeLessThanOrEqual(150_000);
  const takers = ['run', 'steering', 'event-12000', 'event-0'].map((id) => takerAmong(taken, id));
  expect(takers).toEqual(['run', 'run', 'event-12000', undefined]);
});
