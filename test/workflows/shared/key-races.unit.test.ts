import { labelHashes } from '../../../src/protocol';
import { Key } from '../../../src/workflows/shared/key';

/** A key, and runs that each make one call with it. A run's name is also its call's token and its outcome's id. */
function scene() {
  let names = 0;
  const key = new Key({ now: () => 0, uuid: () => `action-${++names}`, has: () => true });
  function ask(runId, { labels = {}, ...more } = {}) {
    const outcome = { id: runId, runId, labels, undo: more.undo && true };
    const hold = { runId, execution: runId, token: more.token ?? runId, brief: '', report: { outcome } };
    const question = { runId, execution: runId, ttlMs: 1_000, despite: [], labels: labelHashes(labels), hold };
    return key.ask({ ...question, ...more, ...(more.isOfRelease2 && { labels: undefined }) });
  }
  function act(runId, options, type = 'done') {
    expect(ask(runId, options).type).toBe('free');
    key.hear({ type, id: runId, result: 'receipt', cause: 'No answer.' });
  }
  const settle = (id) => key.settle({ id, settlement: { type: 'happened', result: 'receipt' } });
  return { ask, act, settle };
}

test.each(['done', 'unknown'])(
  'an approval of a repeat lapses when a run with other labels acts after it, and is %s',
  (type) => {
    const { ask, act } = scene();
    const [first, second] = ['1', '2'].map((ticket) => ({ labels: { tenant: 'b', ticket } }));
    act('theirs', { labels: { tenant: 'a' } });
    const cards = [ask('first', first), ask('second', second)];
    act('first', { ...first, despite: [cards[0].id] }, type);
    const again = ask('second', { ...second, despite: [cards[1].id] });
    expect(again).toEqual({ type: 'repeat', id: expect.any(String) });
    act('second', { ...second, despite: [again.id] });
  },
);

test('a worker of 0.2.0 is not let past an action that a newer worker has recorded', () => {
  const { ask, act } = scene();
  act('new', { labels: { tenant: 'a' } });
  expect(ask('old', { labels: { tenant: 'a' }, isOfRelease2: true }).type).toBe('busy');
  expect(ask('old', { labels: { tenant: 'a' } }).type).toBe('done');
});

test("an action is not undone unasked after another run's approver has said that it happened", () => {
  const { ask, act, settle } = scene();
  act('first', {}, 'unknown');
  expect(ask('second').type).toBe('unknown');
  settle('first');
  expect(ask('first', { undo: {} })).toEqual({ type: 'relied_on', runIds: ['second'] });
});

test('of two runs that each hold one action for their own, neither undoes it unasked', () => {
  const { ask, act, settle } = scene();
  act('first', {}, 'unknown');
  act('second', { despite: ['first'] });
  settle('first');
  expect(ask('first', { undo: {} })).toEqual({ type: 'relied_on', runIds: ['second'] });
  expect(ask('second', { undo: {} })).toEqual({ type: 'relied_on', runIds: ['first'] });
  expect(ask('first', { undo: { evenIfReliedOn: true } }).type).toBe('free');
});

test("a caller undoes its sub-agent's action, although the sub-agent was asked about its outcome", () => {
  const { ask, act, settle } = scene();
  act('sub-agent', {}, 'unknown');
  expect(ask('sub-agent').type).toBe('unknown');
  settle('sub-agent');
  expect(ask('caller', { undo: {}, token: 'sub-agent' }).type).toBe('free');
});
