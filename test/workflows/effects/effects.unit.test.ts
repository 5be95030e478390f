// The rules for side effects, through `holdfast/testing`. crashes.e2e.test.ts has them on real workers.
import { z } from 'zod';
import { agentTool, defineAgent, ToolError } from '../../../src';
import { scriptedModel } from '../../../src/testing';
import { play, spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const call = (args, tool = 'pay') => ({ tool, args });
const payTool = (rest) => spyTool('pay', 'write', (_, __, n) => `receipt ${n}`, rest);
const lost = (rest) => ({ faults: [{ tool: 'pay', type: 'lost_worker', ...rest }] });

test.each(['timeout', 'lost_worker'])(
  'after a %s, a reworded write waits for a person despite autoApprove',
  async (type) => {
    const pay = payTool({ needsApproval: false });
    const script = [call({ to: 'a' }), call({ to: 'A', again: true }), 'done'];
    const ending = await play({ tools: [pay] }, script, { faults: [{ tool: 'pay', type }], autoApprove: true });
    expect(pay.calls).toHaveLength(1);
    expect(ending.unknownOutcomes).toMatchObject([{ tool: 'pay', callId: '1.1', args: { to: 'a' } }]);
    expect(ending.approvals).toMatchObject([
      { why: 'unknown_outcome', explanation: expect.stringContaining('{"to":"a"}') },
    ]);
    expect(ending.results[0]).toMatch(/unknown.*Check/s);
  },
);

test('a doubt holds back a later call of the same reply', async () => {
  const pay = payTool();
  await play({ tools: [pay] }, [[call({ n: 1 }), call({ n: 2 })], 'done'], lost());
  expect(pay.calls).toHaveLength(1);
});

test('with a key, a doubt holds back only that key', async () => {
  const pay = payTool({ key: ({ to }) => to });
  const { approvals } = await play(
    { tools: [pay] },
    [call({ to: 'a' }), call({ to: 'b' }), call({ to: 'a' }), 'done'],
    lost(),
  );
  expect([pay.calls, approvals.map(({ callId }) => callId)]).toEqual([[{ to: 'a' }, { to: 'b' }], ['3.1']]);
});

test.each([
  [{ type: 'approve' }, 2, 1, /receipt 2/],
  [{ type: 'reject', reason: 'Leave it.' }, 1, 1, /Leave it/],
  [{ type: 'happened', result: 'bank says 77' }, 1, 0, /bank says 77/],
])('a person answers a doubt with %j', async (decision, ran, unknown, result) => {
  const pay = payTool();
  const ending = await play({ tools: [pay] }, [call({}), call({}), 'done'], { ...lost(), decisions: [decision] });
  expect([pay.calls.length, ending.unknownOutcomes.length]).toEqual([ran, unknown]);
  expect(ending.results[1]).toMatch(result);
});

test.each([
  ['happened', () => ({ happened: true, result: { id: 77 } }), /^\{"id":77\}$/, 0],
  ['did not happen', () => ({ happened: false }), /did not happen/, 0],
  ['recovers', (n) => (n < 3 ? Promise.reject(new Error('Down.')) : { happened: true, result: 'late' }), /^late$/, 0],
  ['keeps failing', () => Promise.reject(new Error('Down.')), /unknown.*Down/, 1],
  ['answers nonsense', () => false, /unknown.*neither/, 1],
])('reconcile %s', async (_, answer, result, unknown) => {
  const keys = [];
  const pay = spyTool('pay', 'write', (_, { idempotencyKey }) => keys.push(idempotencyKey), {
    reconcile: (_, { idempotencyKey }) => answer(keys.push(idempotencyKey) - 1),
  });
  const ending = await play({ tools: [pay] }, [call({}), 'done'], lost());
  expect(ending.results[0]).toMatch(result);
  expect([ending.unknownOutcomes.length, new Set(keys).size]).toEqual([unknown, 1]);
});

test('calls with one key are one action, and other arguments are a conflict', async () => {
  const pay = payTool({ key: ({ to }) => to });
  const first = call({ to: 'a', cents: 1 });
  const { results } = await play({ tools: [pay] }, [[first, first], call({ to: 'a', cents: 2 }), 'done']);
  expect(pay.calls).toHaveLength(1);
  expect(results).toEqual([
    'receipt 1',
    expect.stringMatching(/already done.*receipt 1/s),
    expect.stringContaining('key_conflict'),
  ]);
});

test('the idempotency key is stable across retries and differs between actions', async () => {
  const keys = [];
  const put = spyTool('put', 'idempotent', (_, { idempotencyKey }) => keys.push(idempotencyKey));
  const faults = [
    { tool: 'put', type: 'timeout' },
    { tool: 'put', type: 'lost_worker' },
  ];
  await play({ tools: [put] }, [call({}, 'put'), call({}, 'put'), 'done'], { faults });
  await play({ tools: [put] }, [call({}, 'put'), 'done']);
  expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 0, 3, 4]);
});

test('an idempotent call that got no answer is repeated only after an approval, with its key', async () => {
  const keys = [];
  const put = spyTool('put', 'idempotent', (_, { idempotencyKey }) => keys.push(idempotencyKey));
  const faults = [{ tool: 'put', type: 'timeout', times: 3 }];
  const script = [call({}, 'put'), call({}, 'put'), call({}, 'put'), 'done'];
  const decisions = [{ type: 'approve' }, { type: 'approve' }];
  const { approvals } = await play({ tools: [put] }, script, { faults, decisions });
  expect(approvals[0].why).toBe('unknown_outcome');
  expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 0, 0, 0, 4]);
});

describe('with a sub-agent', () => {
  const helper = (...tools) =>
    agentTool(defineAgent({ name: 'helper', instructions: '', model: scriptedModel([]), tools }), { description: '' });
  const help = (task) => call({ task }, 'helper');

  test('a key has one idempotency key in them all', async () => {
    const keys = [];
    const pay = spyTool('pay', 'write', (_, { idempotencyKey }) => keys.push(idempotencyKey), { key: () => 1 });
    const script = [help('a'), call({}), 'unsure', help('b'), call({}), 'paid', 'done'];
    await play({ tools: [helper(pay)] }, script, { ...lost(), decisions: [{ type: 'approve' }] });
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  test("a key that a run has done answers its sub-agents' calls at any depth, and the other way round", async () => {
    const pay = payTool({ key: ({ id }) => id, needsApproval: true });
    const inner = defineAgent({ name: 'inner', instructions: '', model: scriptedModel([]), tools: [pay] });
    const tools = [pay, helper(pay, agentTool(inner, { description: '' }))];
    const ofInner = [[call({ id: 1 }), call({ id: 2, more: true }), call({ id: 3 })], 'inner'];
    const ofHelper = [call({ id: 2 }), call({ task: 'b' }, 'inner'), ...ofInner, 'helper'];
    const script = [call({ id: 1 }), help('a'), ...ofHelper, call({ id: 3 }), 'done'];
    const ending = await play({ tools }, script, { decisions: Array(3).fill({ type: 'approve' }) });

    expect(pay.calls).toEqual([{ id: 1 }, { id: 2 }, { id: 3 }]);
    expect(ending.approvals).toHaveLength(3);
    expect(ending.requests[5].messages.slice(-3)).toMatchObject([
      { content: expect.stringMatching(/already done.*receipt 1/s) },
      { content: expect.stringContaining('key_conflict') },
      { content: 'receipt 3' },
    ]);
    expect(ending.results.at(-1)).toMatch(/already done.*receipt 3/s);
  });

  test('an undo that failed is not attempted again by the caller', async () => {
    const undo = jest.fn(() => Promise.reject(new ToolError('failed', 'Too late.')));
    const ending = await play({ tools: [helper(payTool({ undo }))], onFailure: 'undo' }, [help('a'), call({})]);
    expect([undo.mock.calls.length, ending.undo.notUndone]).toMatchObject([1, [{ cause: 'Too late.' }]]);
  });

  test('a limit on one tool holds for both', async () => {
    const pay = payTool();
    const script = [help('a'), [1, 2, 3].map((n) => call({ n })), 'some', call({ n: 4 }), 'done'];
    const { reason } = await play({ tools: [pay, helper(pay)], limits: { perTool: { pay: 2 } } }, script);
    expect([pay.calls.length, reason]).toEqual([2, 'tool_calls']);
  });

  test('two different tools with one name and a key are refused', async () => {
    const tools = [payTool({ key: () => 1 }), helper(payTool({ key: () => 1 }))];
    await expect(play({ tools }, [])).rejects.toThrow('two tools named "pay" that have a key');
  });
});

test('with onFailure undo, a failed run undoes its effects newest first, and reports the rest', async () => {
  const undone = [];
  const undo = ({ n }, { result }) => {
    if (n === 2) throw new ToolError('failed', 'Too late.');
    if (n === 3) throw new ToolError('timeout', 'No answer.');
    undone.push([n, result]);
  };
  const tools = [payTool({ undo }), spyTool('mail', 'write')];
  const ending = await play({ tools, onFailure: 'undo' }, [
    [...[1, 2, 3, 4].map((n) => call({ n })), call({}, 'mail')],
  ]);
  expect(undone).toEqual([
    [4, 'receipt 4'],
    [1, 'receipt 1'],
  ]);
  expect(ending.undo).toMatchObject({
    undone: [{ callId: '1.4' }, { callId: '1.1' }],
    notUndone: [
      { tool: 'mail', cause: 'The tool has no undo.' },
      { callId: '1.2', cause: 'Too late.' },
    ],
    unknown: [{ callId: '1.3' }],
  });
});

describe('approvals', () => {
  const input = z.object({ cents: z.int().positive(), currency: z.string().default('usd') });

  test('a bad edit leaves the approval pending; a good one runs and the model is told', async () => {
    const pay = payTool({ input, needsApproval: true });
    const decisions = [
      { type: 'edit', args: { cents: -1 } },
      { type: 'edit', args: { cents: 2 } },
    ];
    const { results, approvals } = await play({ tools: [pay] }, [call({ cents: 9 }), 'done'], { decisions });
    expect(approvals.map(({ args }) => args)).toEqual([{ cents: 9, currency: 'usd' }]);
    expect(pay.calls).toEqual([{ cents: 2, currency: 'usd' }]);
    expect(results[0]).toMatch(/changed the arguments to \{"cents":2/);
  });

  test('an edit onto the key of a finished action does not repeat it', async () => {
    const pay = payTool({ key: ({ to }) => to, needsApproval: ({ to }) => to === 'b' });
    await play({ tools: [pay] }, [call({ to: 'a' }), call({ to: 'b' }), 'done'], {
      decisions: [{ type: 'edit', args: { to: 'a' } }],
    });
    expect(pay.calls).toEqual([{ to: 'a' }]);
  });

  test('a tool can forbid edits', async () => {
    const pay = payTool({ needsApproval: true, decisions: ['approve', 'reject'] });
    await play({ tools: [pay] }, [call({ n: 1 }), 'done'], {
      decisions: [{ type: 'edit', args: { n: 2 } }, { type: 'approve' }],
    });
    expect(pay.calls).toEqual([{ n: 1 }]);
  });

  test('a key that throws means ask, even with autoApprove', async () => {
    const pay = payTool({ key: () => Promise.reject(new Error('Bug.')) });
    const { approvals } = await play({ tools: [pay] }, [call({}), 'done'], { autoApprove: true });
    expect([approvals.length, pay.calls]).toEqual([1, []]);
  });

  test.each([false, true])('a needsApproval that throws refuses the call, with autoApprove %s', async (autoApprove) => {
    const pay = payTool({ needsApproval: () => Promise.reject(new Error('Bug.')) });
    const { approvals, results } = await play({ tools: [pay] }, [call({}), 'done'], { autoApprove });
    expect([approvals, pay.calls, results]).toEqual([[], [], [expect.stringContaining('needsApproval failed: Bug.')]]);
  });
});

test('injected model faults are retried, and a fault for a misspelt tool is refused', async () => {
  const faults = ['timeout', 'rate_limit', 'lost_worker'].map((type) => ({ type }));
  expect(await play({}, ['done'], { faults })).toMatchObject({ output: 'done', usage: { modelCalls: 1 } });
  expect(await play({}, ['done'], { faults: [{ type: 'rate_limit', times: 4 }] })).toMatchObject({
    code: 'model_failed',
  });
  await expect(play({}, [], lost())).rejects.toThrow('faults: no tool "pay"');
});

test('after `happened`, the model is told the tool of the earlier call', async () => {
  const model = scriptedModel([call({ task: 'Pay.' }, 'clerk'), call({}), 'done']);
  const clerk = agentTool(defineAgent({ name: 'clerk', instructions: 'Pay.', model }), { description: 'Pays.' });
  const agent = defineAgent({ name: 'main', instructions: 'Go.', model, tools: [clerk, payTool()] });
  const { host } = worldOf(agent, { decisions: [{ type: 'happened', result: 'paid' }] });
  host.delegate = async () => ({ type: 'lost', begun: true, message: 'It was terminated.' });
  await host.runToEnd();
  expect(model.requests.at(-1).messages.at(-1).content).toContain('the earlier call clerk {"task":"Pay."} did happen');
});

test('`not_happened` lifts the hold for good, and the call still needs its own approval', async () => {
  const pay = payTool({ needsApproval: ({ n }) => n === 2 });
  const decisions = [{ type: 'not_happened' }, { type: 'approve' }];
  const ending = await play({ tools: [pay] }, [call({ n: 1 }), call({ n: 2 }), call({ n: 3 }), 'done'], {
    ...lost(),
    decisions,
  });
  expect(ending).toMatchObject({ unknownOutcomes: [], approvals: [{ why: 'unknown_outcome' }, { why: 'policy' }] });
  expect(pay.calls).toHaveLength(3);
});

test('a write with no `reconcile` that commits late is reported with its result', async () => {
  const ending = await play({ tools: [payTool()] }, [call({}), 'done'], {
    faults: [{ tool: 'pay', type: 'late_commit' }],
  });
  expect(ending).toMatchObject({ results: ['receipt 1'], unknownOutcomes: [] });
});

test('a run whose record of side effects is full stops with that reason', async () => {
  const pay = payTool({ undo() {} });
  const script = Array.from({ length: 5 }, (_, n) => call({ n, memo: 'x'.repeat(90_000) }));
  const ending = await play({ tools: [pay] }, [...script, 'All are paid.']);
  expect([pay.calls.length, ending.status, ending.reason]).toEqual([4, 'stopped', 'side_effects']);
});

describe('a sub-agent', () => {
  const withClerk = (pay, options) => ({
    tools: [
      agentTool(
        defineAgent({ name: 'clerk', instructions: 'Pay.', model: scriptedModel([]), tools: [pay], ...options }),
        { description: 'Pays.' },
      ),
    ],
  });
  const hire = call({ task: 'Pay.' }, 'clerk');
  // Silence straight after a side effect would complete the run.
  const unusable = [call({}, 'no_such_tool'), '', '', ''];

  test.each([
    ['completes', {}, ['x'.repeat(100_000)]],
    ['stops at a limit', { limits: { modelCalls: 1 }, onLimit: 'stop' }, []],
    ['fails', {}, unusable],
  ])('that %s names the writes that stand', async (_, options, rest) => {
    const { results } = await play(withClerk(payTool(), options), [hire, call({ id: 7 }), ...rest, 'done']);
    expect(results[0]).toContain('stand:\n- pay {"id":7}');
  });

  test('that does again what another undid uses a new idempotency key', async () => {
    const keys = [];
    const pay = spyTool('pay', 'write', (_, { idempotencyKey }) => keys.push(idempotencyKey), {
      key: () => 'k',
      undo() {},
    });
    const fails = (task) => [call({ task }, 'clerk'), call({}), ...unusable];
    const { results } = await play(withClerk(pay, { onFailure: 'undo' }), [
      ...fails('a'),
      ...fails('b'),
      hire,
      call({}),
      'paid',
      'done',
    ]);
    expect(results[0]).toContain('undone:\n- pay {}');
    expect(new Set(keys).size).toBe(3);
  });
});
