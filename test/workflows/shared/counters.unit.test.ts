import { agentTool, defineAgent, ToolError } from '../../../src';
import { scriptedModel, sharedState, testRun } from '../../../src/testing';
import { periodOf } from '../../../src/protocol';
import { Counter } from '../../../src/workflows/shared/counter';
import { play, spyTool } from '../../support/play';

describe('a quota', () => {
  function bank({ act, quota, ...options } = {}) {
    const pay = spyTool('pay', 'write', act, {
      quota: { by: ({ who = 'a' }) => who, amount: ({ cents }) => cents, max: 10, per: '1d', ...quota },
      ...options,
    });
    const shared = sharedState();
    const ticket = (args, given, last = ['Done.']) =>
      play({ tools: [pay], onFailure: 'undo' }, [{ tool: 'pay', args }, ...last], {
        shared,
        autoApprove: true,
        ...given,
      });
    return { pay, shared, ticket };
  }

  test('holds among parallel runs, for each name, and its approval says by how much', async () => {
    const { pay, ticket } = bank();
    const runs = await Promise.all([4, 4, 4].map((cents) => ticket({ cents })));
    await ticket({ cents: 4, who: 'b' });
    expect(pay.calls).toHaveLength(3);
    expect(runs.flatMap(({ approvals }) => approvals)).toMatchObject([
      { why: 'quota', explanation: 'This call is 2 over the quota of pay: it takes 4, and 8 of 10 are used.' },
    ]);
  });

  test('slides', async () => {
    const { pay, shared, ticket } = bank();
    const counts = [];
    for (let run = 0; run < 4; run++, shared.advance('9h')) counts.push((await ticket({ cents: 5 }), pay.calls.length));
    expect(counts).toEqual([1, 2, 2, 3]);
  });

  test('counts what a person lets past it', async () => {
    const { ticket } = bank();
    await ticket({ cents: 11 }, { decisions: [{ type: 'approve' }] });
    expect((await ticket({ cents: 1 })).approvals[0].explanation).toContain('11 of 10 are used');
  });

  test('and the need for approval are one question, which an edit to a larger amount raises again', async () => {
    const { pay, ticket } = bank({ needsApproval: true });
    const decisions = [{ type: 'edit', args: { cents: 50 } }];
    const { approvals } = await ticket({ cents: 11 }, { decisions, autoApprove: false });
    expect(approvals).toMatchObject([{ why: 'quota' }, { why: 'quota', args: { cents: 50 } }]);
    expect(pay.calls).toEqual([]);
  });

  const firstThrows = (kind) => (_, __, number) => (number > 1 ? 'ok' : Promise.reject(new ToolError(kind, 'No.')));
  test.each([
    ['a plain failure gives it back', { act: firstThrows('failed') }, undefined, 2],
    ['an undo gives it back', { undo() {} }, [], 2],
    ['an unknown outcome counts', { act: firstThrows('timeout') }, undefined, 1],
  ])('%s', async (_, options, last, calls) => {
    const { pay, ticket } = bank(options);
    await ticket({ cents: 6 }, {}, last);
    await ticket({ cents: 6 });
    expect(pay.calls).toHaveLength(calls);
  });

  test('is not used by a call whose key is done, and a call that waits on it holds no key', async () => {
    const { pay, ticket } = bank({ key: ({ order }) => order, keyScope: 'global' });
    for (const args of [
      [1, 6],
      [1, 6],
      [2, 6],
      [2, 4],
    ])
      await ticket({ order: args[0], cents: args[1] });
    expect(pay.calls).toEqual([
      { order: 1, cents: 6 },
      { order: 2, cents: 4 },
    ]);
  });

  test.each([
    ['a negative amount', { amount: () => -1 }],
    ['an amount that is text', { amount: () => '1' }],
    ['an amount that is NaN', { amount: () => NaN }],
    ['a function that throws', { amount: () => Promise.reject(new Error('Down.')) }],
    ['no name', { by: () => undefined }],
  ])('%s waits for a person', async (_, quota) => {
    const { pay, ticket } = bank({ quota });
    expect(await ticket({ cents: 1 })).toMatchObject({ approvals: [{ why: 'quota' }] });
    expect(pay.calls).toEqual([]);
  });

  test('adds decimal amounts as a person would', async () => {
    const { pay, ticket } = bank({ quota: { max: 0.3 } });
    for (const cents of [0.1, 0.2]) await ticket({ cents });
    expect(pay.calls).toHaveLength(2);
  });
});

describe('a budget', () => {
  const REPLY_TOKENS = 300;
  const look = spyTool('look', 'read', undefined, { repeatable: true });

  /** It makes three calls and answers. Its usage is the size of its prompt and a reply of REPLY_TOKENS. */
  function spender(budget, rest) {
    const script = scriptedModel(({ messages }) => (messages.length < 7 ? { tool: 'look' } : 'Done.'));
    const usage = { inputTokens: 150, cachedTokens: 0, outputTokens: REPLY_TOKENS };
    const model = {
      ...script,
      cost: ({ inputTokens, outputTokens }) => (inputTokens + outputTokens) / 1_000,
      complete: async (request) => ({ ...(await script.complete(request)), usage }),
    };
    const budgets = budget && { by: ({ tenant }) => tenant, per: 'day', ...budget };
    return defineAgent({ name: 'spender', instructions: 'Look.', model, tools: [look], budget: budgets, ...rest });
  }
  const runOf = (agent, shared, tenant = 'a') => testRun(agent, 'Go.', { shared, context: { tenant } });

  test.each([[{ tokens: 3_000 }], [{ costUsd: 3 }]])(
    "of %j stops its tenant's runs until the next day",
    async (budget) => {
      const [agent, shared] = [spender(budget, { onLimit: 'stop' }), sharedState()];
      const endings = [await runOf(agent, shared), await runOf(agent, shared), await runOf(agent, shared, 'b')];
      shared.advance('1d');
      endings.push(await runOf(agent, shared));
      expect(endings.map(({ reason, status }) => reason ?? status)).toEqual([
        'completed',
        'budget',
        'completed',
        'completed',
      ]);
    },
  );

  test.each([
    ['fail', { status: 'failed', code: 'limit_exceeded', reason: 'budget' }],
    ['answer', { status: 'stopped', reason: 'budget' }],
  ])('ends a run as onLimit "%s" says', async (onLimit, ending) => {
    expect(await runOf(spender({ tokens: 1_000 }, { onLimit }), sharedState())).toMatchObject(ending);
  });

  test.each([1, 5, 40])('is passed by at most one reply for each of %d parallel runs', async (parallel) => {
    const [agent, shared] = [spender({ tokens: 20_000 }, { onLimit: 'stop' }), sharedState()];
    let spent = 0;
    const untilStopped = async () => {
      for (let ending; ending?.reason !== 'budget'; spent += ending.usage.tokens) ending = await runOf(agent, shared);
    };
    await Promise.all(Array.from({ length: parallel }, untilStopped));
    expect(spent).toBeLessThanOrEqual(20_000 + parallel * REPLY_TOKENS);
    expect(spent).toBeGreaterThan(18_000);
  });

  test('counts what sub-agents spend, once', async () => {
    const model = scriptedModel(({ messages }) =>
      messages.length > 1 ? 'Done.' : { tool: 'spender', args: { task: 'Go.' } },
    );
    const tools = [agentTool(spender(), { description: 'Spends.' })];
    const budget = { by: () => 'a', tokens: 100_000, per: 'month' };
    const shared = sharedState();
    const { usage } = await runOf(defineAgent({ name: 'main', instructions: 'Do it.', model, tools, budget }), shared);
    const [counter] = shared.counters.values();
    expect(usage.modelCalls).toBe(6);
    expect(counter.state.shares.reduce((sum, { amount }) => sum + amount, 0)).toBe(usage.tokens);
  });

  test('whose name is missing fails the run before it spends', async () => {
    expect(await testRun(spender({ tokens: 1_000 }), 'Go.')).toMatchObject({
      code: 'agent_code_failed',
      message: expect.stringContaining('budget.by gave neither text nor a number'),
      usage: { modelCalls: 0 },
    });
  });

  test('has UTC periods', () => {
    const time = Date.parse('2026-12-31T23:59:59Z');
    expect(['day', 'month'].map((per) => periodOf({ id: 'b', per }, time))).toEqual([
      { counter: 'b/2026-12-31', endsAt: time + 1_000 },
      { counter: 'b/2026-12', endsAt: time + 1_000 },
    ]);
  });
});

test('a busy counter stays small, and never counts less than it should', () => {
  let now = 0;
  const counter = new Counter(() => now);
  for (; now < 7_000; now++) counter.ask({ token: `t${now}`, max: Infinity, forMs: 6_500, least: 1 });
  const { used } = counter.ask({ max: 0, forMs: 1, least: 1 });
  expect(counter.state.shares.length).toBeLessThanOrEqual(6_000);
  expect(used).toBeGreaterThanOrEqual(6_499);
  expect(used).toBeLessThanOrEqual(6_499 + 6_500 / 500);
});
