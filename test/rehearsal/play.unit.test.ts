import { z } from 'zod';
import { agentTool, askUser, defineTool, ToolError, waitForEvent } from '../../src';
import { standInFor } from '../../src/agent/unlisted-tools';
import { play, writesIn } from '../../src/rehearsal/play';
import { isSameAction } from '../../src/rehearsal/same-action';
import { scriptedModel } from '../../src/testing';
import { SKIPPED_FOR_NEW_MESSAGE } from '../../src/workflows/call';
import { clerkOf, paid, read, recordingOf } from '../support/recordings';

const [A, B, C] = [
  { id: 'a', cents: 900 },
  { id: 'b', cents: 50 },
  { id: 'c', cents: 7 },
];
const pay = (args) => ({ tool: 'pay', args });
const look = (id) => ({ tool: 'look', args: { id } });
const byId = { key: ({ id }) => id };
const quota = (max) => ({ quota: { by: () => 'shop', amount: ({ cents }) => cents, max, per: '1d' } });
const decided = (decision, more) => ({ approvals: [{ why: 'policy', decision, by: 'lead', ...more }] });
const rejected = (args, more) =>
  paid(args, { outcome: 'not_run', kind: 'rejected', result: 'No.', ...decided('reject', more) });
const skipped = (args, more) =>
  paid(args, { outcome: 'not_run', kind: 'not_run', result: SKIPPED_FOR_NEW_MESSAGE.content, ...more });

let ran;
beforeEach(() => (ran = []));
afterEach(() => expect(ran).toEqual([]));

/** With `replies`, a model gives those. `heard` is what it had read by its last request. */
async function rehearsed(steps, { replies, agent, recorded, ...options } = {}) {
  const model = replies && scriptedModel(replies);
  const how = { ...(model ? { model } : { recordedReplies: true }), ...options };
  const played = await play(clerkOf(ran, agent), recordingOf(steps, recorded), how);
  const messages = model?.requests.at(-1)?.messages ?? [];
  const heard = messages.filter(({ role }) => role !== 'assistant').map(({ content }) => content);
  return { ...played, heard: heard.slice(1), messages, because: played.stopped?.because };
}
const added = ({ effects }) => effects.filter(({ matches }) => !matches).map(({ args }) => args);

/** Both with the recorded replies and with a model that gives the same. */
async function expectSame(steps, options = {}) {
  const recording = recordingOf(steps, options.recorded);
  const replies = recording.steps.map(({ reply }) => (reply.calls.length > 0 ? reply.calls : reply.text));
  const both = [await rehearsed(steps, options), await rehearsed(steps, { replies, ...options })];
  for (const played of both) {
    expect([played.stopped, added(played), played.unmatched]).toEqual([undefined, [], []]);
    expect(played.ending).toEqual(recording.ending);
    expect(played.approvals.filter(({ waits }) => waits)).toEqual([]);
  }
  expect(both[0].approvals).toEqual(both[1].approvals);
  return both[1];
}

describe('a case', () => {
  test('starts as the run did', async () => {
    const data = Buffer.from('Total: 9').toString('base64');
    const files = [{ name: 'bill.txt', mediaType: 'text/plain', kind: 'text', size: 8, tokens: 3, data }];
    const earlier = [
      { role: 'user', content: 'Hello.' },
      { role: 'assistant', content: 'Hi.' },
    ];
    const model = scriptedModel(['Done.']);
    const agent = clerkOf(ran, { instructions: ({ tenant }) => `Serve ${tenant}.` });
    await play(agent, recordingOf(['Done.'], { files, earlier, thread: 't', context: { tenant: 'acme' } }), { model });
    const [{ instructions, messages }] = model.requests;
    expect(instructions).toMatch(/^Serve acme\./);
    expect(messages.slice(0, 2)).toEqual(earlier);
    expect(JSON.stringify(messages[2])).toMatch(new RegExp(`Total: 9|${data}`));
  });

  test('gives recorded results, failures and unknown outcomes again, worded once', async () => {
    const unknown = 'The outcome is unknown: the action may or may not have happened. It timed out.';
    const { heard } = await expectSame(
      [
        read({ id: 'a' }, 'No such order.', { outcome: 'failed', kind: 'not_found' }),
        paid(A),
        paid(B, { outcome: 'unknown', kind: 'unknown_outcome', result: unknown }),
        'Done.',
      ],
      { agent: { wordFailure: ({ message }) => `<${message}>` } },
    );
    expect(heard).toEqual(['<No such order.>', 'paid', `<${unknown}>`]);
  });

  test('that fails does not undo', async () => {
    const played = await rehearsed([paid(A), 'Done.'], { replies: [pay(A), pay('{"'), pay('{"'), pay('{"')] });
    expect(played.ending).toMatchObject({ status: 'failed', code: 'parse_error' });
  });

  test('stops if the model is down, and drops nothing', async () => {
    expect(await rehearsed([paid(A), 'Done.'], { replies: [] })).toMatchObject({ because: 'error' });
  });

  test('of an incomplete recording never comes to an ending', async () => {
    const played = await rehearsed([paid(A), 'Done.'], { recorded: { incomplete: 'A blob is missing.' } });
    expect([played.because, played.ending]).toEqual(['recording_ended', undefined]);
  });

  test('that was cancelled is cancelled at the same point', async () => {
    const cut = paid(B, { outcome: 'not_run', kind: 'not_run', result: 'The run was cancelled.' });
    const ending = { status: 'cancelled', code: 'cancelled', message: 'Cancelled.' };
    await expectSame([paid(A), cut], { recorded: { ending } });
  });
});

describe('a read', () => {
  test('is answered in any order, and a repeated one in its own', async () => {
    const steps = [read({ id: 'a' }, 'first'), read({ id: 'a' }, 'second'), read({ id: 'b' }, 'other'), 'Done.'];
    const { heard } = await rehearsed(steps, { replies: [look('b'), look('a'), look('a'), look('a'), 'Done.'] });
    expect(heard).toEqual(['other', 'first', 'second', 'second']);
  });

  test('gets the answer from its own side of a write', async () => {
    const steps = [read({ id: 'a' }, 'open'), paid(A), read({ id: 'a' }, 'settled'), 'Done.'];
    const after = await rehearsed(steps, { replies: [pay(A), look('a'), 'Done.'] });
    const before = await rehearsed(steps, { replies: [look('a'), look('a'), 'Done.'] });
    expect([after.heard, before.heard]).toEqual([
      ['paid', 'settled'],
      ['open', 'open'],
    ]);
  });

  test('from the other side of a write leads to no claimed difference', async () => {
    const steps = [read({ id: 'a' }, 'open'), paid(A), 'Done.'];
    const again = await rehearsed(steps, { replies: [pay(A), look('a'), pay(B)] });
    expect([again.because, added(again)]).toEqual(['stale_read', []]);
    const fewer = await rehearsed([paid(A), read({ id: 'a' }, 'settled'), 'Done.'], { replies: [look('a'), 'Done.'] });
    expect(fewer.because).toBe('stale_read');
    expect((await rehearsed(steps, { replies: [pay(A), look('a'), 'Done.'] })).because).toBeUndefined();
  });

  test('that was never recorded stops the case, after the writes of its reply', async () => {
    const played = await rehearsed(['Done.'], { replies: [[look('x'), pay(A)], pay(B)] });
    expect([played.because, added(played)]).toEqual(['unrecorded_read', [A]]);
  });

  test('runs with liveReads, and is marked', async () => {
    const replies = [look('a'), look('x'), 'Done.'];
    const played = await rehearsed([read({ id: 'a' }, 'old'), 'Done.'], { replies, liveReads: true });
    expect([played.heard, ran.splice(0)]).toEqual([['old', 'live'], ['look']]);
    expect(played.liveReads).toEqual([{ agent: 'clerk', ...look('x') }]);
  });

  test('that was a write in any recording stays one', async () => {
    const writes = writesIn([recordingOf([paid(A)])]);
    const options = { replies: [pay(B)], liveReads: true, writes, agent: { pay: { effect: 'read' } } };
    expect(added(await rehearsed(['Done.'], options))).toEqual([B]);
  });
});

describe('a write', () => {
  test('that is new is noted with the others of its reply, and no model reads a result for it', async () => {
    const replies = [[pay(B), pay(B), pay(A), pay(C)], pay({ id: 'd' })];
    const played = await rehearsed([paid(A), 'Done.'], { replies, agent: { pay: { ...byId, ...quota(5_000) } } });
    expect([played.because, added(played), played.steps.length]).toEqual(['unrecorded_write', [B, C], 1]);
    expect(played.effects.map(({ amount }) => amount)).toEqual([50, 900, 7]);
  });

  test('that no worker began is not counted twice when it is made again', async () => {
    await expectSame([paid(A, { outcome: 'not_run', kind: 'not_started' }), paid(A), 'Done.']);
  });

  test('matches once, and one that is not made is unmatched', async () => {
    const played = await rehearsed([paid(A), paid(B), 'Done.'], { replies: [pay(A), pay(A)] });
    expect([added(played), played.unmatched.map(({ args }) => args)]).toEqual([[A], [B]]);
  });

  test('matches by the arguments that its tool compares', async () => {
    const agent = { pay: { compare: ({ id, cents }) => [id, cents] } };
    await expectSame([paid({ ...A, note: 'Sorry.' }), 'Done.'], { agent });
    const replies = [pay({ ...A, note: 'Apologies.' }), 'Done.'];
    expect(added(await rehearsed([paid({ ...A, note: 'Sorry.' }), 'Done.'], { agent, replies }))).toEqual([]);
  });

  test.each([() => undefined, async () => 1, (args) => args.no.such])(
    'is compared whole if compare is %s',
    (compare) => {
      expect(isSameAction(clerkOf(ran, { pay: { compare } }).tools.get('pay'), A, B)).toBe(false);
    },
  );

  test('of a server that lists its tools late does not run', async () => {
    const late = defineTool({ name: 'wire', description: '', input: z.object({}), run: () => ran.push('wire') });
    const replies = [{ tool: 'wire', args: {} }];
    for (const [downFor, because] of [
      [0, 'unrecorded_write'],
      [1, 'error'],
    ]) {
      let asked = 0;
      const tools = [standInFor({ cause: 'Down.', listed: () => (asked++ < downFor ? undefined : [late]) })];
      expect((await rehearsed(['Done.'], { replies, liveReads: true, agent: { tools } })).because).toBe(because);
    }
  });
});

describe('middleware', () => {
  const using = (wrapToolCall) => ({ middleware: [{ name: 'own', wrapToolCall }] });

  test('runs only up to the tool', async () => {
    const seen = [];
    const agent = using(async (call, next) => {
      seen.push(call.rehearsal);
      return `[${await next().finally(() => ran.push('after next'))}]`;
    });
    const { heard } = await expectSame([read({ id: 'a' }, '[open]'), paid(A, { result: '[paid]' }), 'Done.'], {
      agent,
    });
    expect([heard, seen]).toEqual([['[open]', '[paid]'], Array(4).fill(true)]);
  });

  test('can refuse a write', async () => {
    const agent = using(() => Promise.reject(new ToolError('permission_denied', 'Too much.')));
    const played = await rehearsed([paid(A), 'Done.'], { agent });
    expect([played.because, played.effects, played.unmatched.length]).toEqual([undefined, [], 1]);
  });

  test('that answered a write and is gone lets the write through', async () => {
    const steps = [paid(A, { via: 'middleware', middleware: 'dry-run' }), 'Done.'];
    expect(added(await rehearsed(steps))).toEqual([A]);
    expect(added(await rehearsed(steps, { agent: using((_, next) => next()) }))).toEqual([A]);
  });

  test('that refused a read and is gone leaves the read with no answer', async () => {
    const steps = [read({ id: 'a' }, 'No.', { outcome: 'failed', kind: 'failed', via: 'middleware' }), 'Done.'];
    await expectSame(steps, { agent: using(() => Promise.reject(new ToolError('failed', 'No.'))) });
    expect((await rehearsed(steps)).because).toBe('unrecorded_read');
  });

  test('that may act itself is not taken to refuse as it did', async () => {
    const steps = [paid(A, { via: 'middleware' }), paid(B, { via: 'middleware', outcome: 'failed' }), 'Done.'];
    expect((await rehearsed(steps, { agent: using(() => ran.push('pays')) })).because).toBe('unrecorded_write');
  });

  test('that has answered a write itself does not run for it', async () => {
    const agent = using(() => ran.push('pays by itself'));
    await expectSame([paid(A, { via: 'middleware' }), 'Done.'], { agent });
    await rehearsed([paid(A, { via: 'middleware' }), 'Done.'], { agent, replies: [pay(B)] });
  });
});

describe('a decision', () => {
  const agent = { pay: { needsApproval: true } };
  const edited = paid(B, { askedArgs: A, ...decided('edit', { args: B }) });

  test('comes again for the same call', async () => {
    const expired = { ...rejected({ id: 'd' }), ...decided('expired') };
    const steps = [[expired, paid({ id: 'e' }, decided('approve'))], rejected(C), edited, 'Done.'];
    const { approvals, effects } = await expectSame(steps, { agent });
    expect(approvals.map(({ decision }) => decision)).toEqual(['expired', 'approve', 'reject', 'edit']);
    expect(effects.at(-1)).toMatchObject({ args: B, needsApproval: 'policy', earlierDecision: 'edit' });
  });

  test('of several people comes again, and is too little if more are needed', async () => {
    const steps = [paid(A, decided('approve', { approvedBy: ['ann'] })), 'Done.'];
    await expectSame(steps, { agent: { pay: { needsApproval: { approvers: 2 } } } });
    const { effects } = await rehearsed(steps, { agent: { pay: { needsApproval: { approvers: 3 } } } });
    expect(effects).toMatchObject([{ waits: true }]);
  });

  test.each([
    ['reject', rejected(A)],
    ['edit', edited],
  ])('to %s is named when the call would now run unasked', async (earlierDecision, call) => {
    const { effects } = await rehearsed([call, 'Done.']);
    expect(effects).toEqual([{ agent: 'clerk', tool: 'pay', args: A, earlierDecision }]);
  });

  test('to approve counts for one call', async () => {
    const played = await rehearsed([paid(A, decided('approve')), 'Done.'], { agent, replies: [pay(A), pay(A)] });
    expect([played.because, played.effects.map(({ waits }) => waits)]).toEqual(['undecided', [undefined, true]]);
  });

  test('that a new rule needs is counted for each recorded call', async () => {
    const played = await rehearsed([paid(A), paid(B), paid(C), 'Done.'], { agent: { pay: quota(920) } });
    expect(played.approvals).toMatchObject([B, C].map((args) => ({ args, why: 'quota', waits: true })));
    expect([added(played), played.unmatched]).toEqual([[], []]);
  });
});

describe('what other runs did', () => {
  test('to a key is no change, unless the key is gone', async () => {
    const steps = [paid(A, { via: 'key', result: 'Already done.' }), 'Done.'];
    const agent = { pay: { ...byId, keyScope: 'global', needsApproval: true } };
    expect(await expectSame(steps, { agent })).toMatchObject({ effects: [], approvals: [], heard: ['Already done.'] });
    expect(added(await rehearsed(steps))).toEqual([A]);
  });

  test("is not taken for the run's own key", async () => {
    const steps = [paid(A), paid(A, { via: 'key' }), 'Done.'];
    await expectSame(steps, { agent: { pay: byId } });
    let calls = 0;
    expect(added(await rehearsed(steps, { agent: { pay: { key: () => calls++ } } }))).toEqual([A]);
  });

  test.each(['repeat', 'reset', 'unknown_outcome', 'quota'])('makes a call wait for %s again', async (why) => {
    const steps = [rejected(A, { why }), paid(B, decided('approve', { why })), 'Done.'];
    const { approvals } = await expectSame(steps, { agent: { pay: { ...byId, ...quota(1_000) } } });
    expect(approvals.map((each) => each.why)).toEqual([why, why]);
  });

  test("to a quota is measured against today's", async () => {
    const steps = [rejected(A, { why: 'quota', quotaUsed: 800 }), 'Done.'];
    await expectSame(steps, { agent: { pay: quota(1_000) } });
    expect(added(await rehearsed(steps, { agent: { pay: quota(2_000) } }))).toEqual([A]);
  });

  test('to a budget ends the case as it did', async () => {
    const ending = { status: 'stopped', reason: 'budget', output: 'So far.' };
    const agent = { budget: { by: () => 'shop', tokens: 1e6, per: 'day' } };
    const steps = [paid(A), { text: 'So far.', purpose: 'last_answer' }];
    await expectSame(steps, { agent, recorded: { ending } });
    expect((await rehearsed(steps, { agent, recorded: { ending } })).usage.modelCalls).toBe(2);
  });
});

describe('what came from outside', () => {
  const message = (during) => [{ type: 'message', text: 'Hurry.', during }];

  test('comes again: a message, an answer and an event', async () => {
    const input = z.object({});
    const tools = [askUser(), waitForEvent({ name: 'wait', description: 'Waits.', input, event: () => 'sent' })];
    const waited = (tool, args, wait) => read(args, '', { tool, wait: { ...wait, outcome: 'over' } });
    const question = waited('ask_user', { question: 'Which?' }, { type: 'question', question: 'Which?' });
    const steps = [
      { calls: question, then: [{ type: 'answer', text: 'a', during: 0 }] },
      {
        calls: waited('wait', {}, { type: 'event', event: 'sent' }),
        then: [{ type: 'event', event: 'sent', during: 0 }],
      },
      { text: 'Shall I?', then: message('reply') },
      paid(A),
      'Done.',
    ];
    expect((await expectSame(steps, { agent: { tools } })).heard).toEqual(['a', 'The event came.', 'Hurry.', 'paid']);
    const unasked = await rehearsed(['Done.'], { agent: { tools }, replies: [question, pay(A)] });
    expect([unasked.because, unasked.effects]).toEqual(['unrecorded_read', []]);
  });

  test.each([true, false])('skips the call that it skipped, with needsApproval %s', async (needsApproval) => {
    const steps = [{ calls: skipped(A), then: message(0) }, paid(A, decided('approve')), 'Done.'];
    const { approvals, effects, heard } = await expectSame(steps, { agent: { pay: { needsApproval } } });
    expect([approvals.length, effects.length, heard[1]]).toEqual([Number(needsApproval), 1, 'Hurry.']);
  });
});

test('a sub-agent is rehearsed too, whatever the words of its task', async () => {
  const tools = [agentTool(clerkOf(ran, { name: 'helper' }), { description: 'Helps.' })];
  const subAgent = recordingOf([paid(A), 'Paid.'], { agent: 'helper' });
  const steps = [read({ task: 'Pay a.' }, 'Paid.', { tool: 'helper', via: 'agent', subAgent }), 'Done.'];
  const same = await rehearsed(steps, { agent: { tools } });
  expect([same.stopped, same.unmatched, same.effects[0].agent]).toEqual([undefined, [], 'helper']);
  expect(same.steps[0].calls[0].subAgent.ending).toEqual({ status: 'completed', output: 'Paid.' });
  const replies = [{ tool: 'helper', args: { task: 'Settle a.' } }, pay(A), pay(B)];
  expect(added(await rehearsed(steps, { agent: { tools }, replies }))).toEqual([B]);
});

describe('money', () => {
  const priced = (model) => ({ ...model, cost: () => 1 });

  test('is not spent on recorded replies', async () => {
    const model = scriptedModel([]);
    const agent = { model: priced(model), middleware: [{ name: 'own', wrapModelCall: () => ran.push('model') }] };
    const spend = { limitUsd: 0, spentUsd: 0 };
    const { spentUsd, ending } = await rehearsed([paid(A), 'Done.'], { agent, spend });
    expect([model.requests, spentUsd, spend.spentUsd, ending.status]).toEqual([[], 0, 0, 'completed']);
  });

  test('stays within a limit that cases share', async () => {
    const model = scriptedModel(() => 'Done.');
    const spend = { limitUsd: 2.5, spentUsd: 0 };
    const all = await Promise.all(
      [1, 2, 3, 4].map(() => rehearsed(['Done.'], { model: priced(model), spend, recordedReplies: false })),
    );
    expect(all.map(({ because }) => because).sort()).toEqual(['cost_limit', 'cost_limit', undefined, undefined]);
    expect([model.requests.length, spend.spentUsd]).toEqual([2, 2]);
  });

  test('is not spent under a limit if the price is unknown', async () => {
    const model = { ...scriptedModel([]), cost: () => undefined };
    const played = await rehearsed(['Done.'], { model, recordedReplies: false, spend: { limitUsd: 9, spentUsd: 0 } });
    expect([played.because, model.requests]).toEqual(['cost_limit', []]);
  });
});

test('no mix of replies, recordings and flags runs a side effect, an undo, a reconcile or a hook', async () => {
  const stops = new Set();
  let effects = 0;
  for (let seed = 1; seed <= 150; seed++) {
    let state = seed * 7_919;
    const pick = (...choices) => choices[(state = (state * 48_271) % 2_147_483_647) % choices.length];
    const some = (make) => Array.from({ length: pick(1, 2, 3) }, make);
    const call = (depth) => {
      const args = pick(A, B, C);
      const subAgent = depth === 0 && recordingOf([...some(() => call(1)), 'Done.']);
      return pick(
        ...[read({ id: args.id }, 'open'), paid(args), paid(args, decided('approve')), rejected(args), skipped(args)],
        paid(args, { outcome: pick('unknown', 'failed', 'open'), via: pick(undefined, 'reconcile', 'key') }),
        paid(B, { askedArgs: args, ...decided('edit', { args: B }) }),
        paid(args, decided(pick('happened', 'not_happened'), { why: 'unknown_outcome' })),
        subAgent ? read({ task: 'Go.' }, 'Done.', { tool: 'helper', via: 'agent', subAgent }) : paid(args),
      );
    };
    const rules = () => ({
      pay: pick({ effect: 'read' }, { effect: 'idempotent' }, { needsApproval: true }, quota(920), {}),
      look: pick({}, { effect: 'write', run: () => ran.push('look as a write') }),
      limits: { modelCalls: pick(2, 4, 25) },
      onLimit: pick('fail', 'answer'),
      middleware: pick([], [{ name: 'twice', wrapToolCall: (_, next) => Promise.all([next(), next()]) }]),
    });
    const tools = [agentTool(clerkOf(ran, { ...rules(), name: 'helper' }), { description: 'Helps.' })];
    const then = () => pick([], [], [{ type: 'message', text: 'Hurry.', during: pick('reply', 0, undefined) }]);
    const steps = [...some(() => ({ calls: some(() => call(0)), then: then() })), 'Done.'];
    const played = await rehearsed(steps, {
      agent: { ...rules(), tools },
      replies: () =>
        pick(
          '',
          'Done.',
          some(() => call(0)),
          look(pick('a', 'x')),
          call(0),
        ),
      recordedReplies: pick(true, false),
      liveReads: pick(true, false),
      writes: writesIn([recordingOf([paid(A)])]),
    });
    const allowed = played.liveReads.length > 0 ? 'look' : undefined;
    expect([seed, ran.splice(0).filter((name) => name !== allowed)]).toEqual([seed, []]);
    expect([seed, played.because === 'error' && played.stopped.message]).toEqual([seed, false]);
    stops.add(played.because);
    effects += played.effects.length;
  }
  expect([...stops]).toEqual(expect.arrayContaining([undefined, 'unrecorded_read', 'unrecorded_write', 'undecided']));
  expect(effects).toBeGreaterThan(100);
});
