// The rules of docs/architecture.md, "The path of a call", in their order.
import { digestOf } from '../../../src/workflows/call';
import { plan } from '../../../src/workflows/calls/plan';

const args = { order: 7 };
const CALL = { id: '1.1', tool: 'pay', args, policy: { effect: 'write' }, cleared: [] };
const KNOWN = { hasToolCallsLeft: true, mayRepeat: [], keyChanges: 0 };

const finished = { digest: digestOf(args), brief: '', result: 'receipt' };
const unknown = { runId: 'r', callId: '0.1', tool: 'pay', brief: '', outcome: { type: 'unknown', cause: 'Lost.' } };
const quota = { id: 'q', amount: 5, max: 10 };
const answered = (kind, stop) => ({ type: 'answer', result: { kind }, stop });
const asked = (why) => ({ type: 'ask_person', reasons: { why } });

// prettier-ignore
const RULES = [
  ['has a key that its callers may know', {}, { mustAskCallers: true }, { type: 'ask_callers' }],
  ['belongs to a cancelled run', {}, { cancelled: true }, answered('not_run')],
  ['was made before a new message', {}, { hasNews: true }, answered('not_run')],
  ['belongs to a run at a limit', {}, { stop: 'cost' }, answered('not_run', 'cost')],
  ['keeps giving one result', {}, { repeated: { limit: 2, isLoop: true } }, answered('repeated', 'loop')],
  ['has the key of a finished call', {}, { finished }, { type: 'answer', result: { status: 'done', via: 'key' } }],
  ['is past the limit on tool calls', {}, { hasToolCallsLeft: false }, answered('not_run', 'tool_calls')],
  ['does not fit into the ledger', {}, { ledgerLimit: { writes: 1, maxWrites: 1, stopsRun: true } }, answered('not_run', 'side_effects')],
  ['is held by a pause', { held: { type: 'paused' } }, {}, { type: 'await_unpause' }],
  ['has an approval', {}, { hasApproval: true }, { type: 'await_decision' }],
  ['may repeat an outcome that is settled', {}, { mayRepeat: [{ ...unknown, settlement: {} }] }, { type: 'take_settlement' }],
  ['was rejected, and nobody has spoken since', {}, { rejection: { reason: 'No.' } }, { type: 'answer', result: { kind: 'rejected' } }],
  ['needs a person, and has not seen its shared state', { ask: true }, { isShared: true, keyChanges: 1 }, { type: 'peek' }],
  ['may repeat an unknown outcome', {}, { mayRepeat: [unknown] }, asked('unknown_outcome')],
  ['belongs to a run that was reset', {}, { resetAs: 'e2' }, asked('reset')],
  ["has the key of another run's action", { seen: { key: { type: 'repeat', id: 'others' }, keyChanges: 0 } }, {}, asked('repeat')],
  ['is over its quota', { quota, seen: { quotaUsed: 8, keyChanges: 0 } }, { isShared: true }, asked('quota')],
  ['needs approval', { ask: true }, {}, asked('policy')],
  ['has a shared key or a quota', { seen: { keyChanges: 0 } }, { isShared: true }, { type: 'reserve' }],
  ['meets no rule', {}, {}, { type: 'run' }],
];

test.each(RULES)('a call that %s', (_, call, known, move) => {
  expect(plan({ ...CALL, ...call }, { ...KNOWN, ...known })).toMatchObject(move);
});

test('a rule wins over all those after it', () => {
  let [call, known] = [CALL, KNOWN];
  for (const [, ofCall, ofKnown, move] of RULES.toReversed()) {
    [call, known] = [
      { ...call, ...ofCall },
      { ...known, ...ofKnown },
    ];
    expect(plan(call, known)).toMatchObject(move);
  }
});

test.each([
  ['whose callers are silent', { callersSilent: true }, { mustAskCallers: true }, answered('not_run')],
  ['with the key of other arguments', {}, { finished: { ...finished, digest: 'other' } }, answered('key_conflict')],
  ['that has reserved', { shared: {}, ask: true }, { isShared: true }, { type: 'run' }],
  ['that has reserved as a message comes', { shared: {} }, { hasNews: true }, { type: 'release' }],
  ['that has reserved and is held', { shared: {}, held: { type: 'paused' } }, {}, { type: 'release' }],
  ['that was approved', { ask: true, cleared: ['policy'] }, {}, { type: 'run' }],
  ['that was approved before a reset', { ask: true, cleared: ['policy'] }, { resetAs: 'e2' }, asked('reset')],
  ['that was approved, and its twin rejected', { approvedBy: [] }, { rejection: {} }, { type: 'run' }],
  ['under autoApprove', { ask: true }, { autoApprove: true }, { type: 'run' }],
  ['whose key function failed, under autoApprove', { ask: 'always' }, { autoApprove: true }, asked('policy')],
])('a call %s', (_, call, known, move) => {
  expect(plan({ ...CALL, ...call }, { ...KNOWN, ...known })).toMatchObject(move);
});
