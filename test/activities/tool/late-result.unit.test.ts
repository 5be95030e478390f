import { lateResultOf } from '../../../src/activities/tool/late-result';

const call = { execution: 'execution', callId: '1.1', tool: 'pay', effect: 'write' };

test('of a call that was held and then paid, only the attempt that paid sends a late result', () => {
  const held = { type: 'held', answer: { type: 'cannot_tell', cause: 'Temporal is away.' } };
  expect(lateResultOf(call, held)).toBeUndefined();
  expect(lateResultOf(call, { type: 'done', content: 'paid' })).toMatchObject({ settlement: { type: 'happened' } });
});

test('an undo that can be tried again sends no late result, and one that is refused for good does', () => {
  const undo = { ...call, undo: { runId: 'run' } };
  const failed = (kind) => ({ type: 'failed', error: { kind, message: 'No.' } });
  for (const kind of ['not_started', 'transient', 'rate_limited'])
    expect(lateResultOf(undo, failed(kind))).toBeUndefined();
  expect(lateResultOf(undo, failed('not_found'))).toMatchObject({ settlement: { type: 'happened' } });
});
