import { setTimeout as sleep } from 'node:timers/promises';
import { noopMetricMeter } from '@temporalio/common';
import { agentTool, defineAgent, ToolError } from '../../src';
import { createActivities } from '../../src/activities';
import { Agents } from '../../src/activities/agents';
import { scriptedModel, testRun } from '../../src/testing';
import { play, spyTool } from '../support/play';

const PAY = [{ tool: 'pay', args: { cents: 5 } }, 'done'];
const boom = () => Promise.reject(new Error('Boom.'));

async function pay(wrapToolCall, { run, ...rest } = {}, options) {
  const tool = spyTool('pay', 'write', run ?? (() => 'card 4242'), rest);
  const ending = await play({ tools: [tool], middleware: [{ name: 'guard', wrapToolCall }] }, PAY, options);
  return { ...ending, calls: tool.calls, result: ending.results[0] };
}

test('the first middleware is outermost, and each can change requests and results', async () => {
  const layer = (name) => ({
    name,
    async wrapModelCall(request, next) {
      const reply = await next({ ...request, instructions: `${request.instructions}>${name}` });
      return { ...reply, text: reply.text && `${reply.text}<${name}` };
    },
    wrapToolCall: async (call, next) =>
      `${await next({ ...call, args: { path: `${call.args.path}>${name}` } })}<${name}`,
  });
  const tools = [spyTool('echo', 'read', ({ path }) => path)];
  const ending = await play({ tools, middleware: [layer('a'), layer('b')] }, [
    { tool: 'echo', args: { path: 'x' } },
    'done',
  ]);
  expect(ending).toMatchObject({ output: 'done<b<a', results: ['x>a>b<b<a'] });
  expect(ending.requests[0].instructions).toMatch(/>a>b$/);
});

test('changing a request in place does not change the transcript', async () => {
  const wrapModelCall = (request, next) => (request.messages.forEach((each) => (each.content += '!')), next());
  const { requests } = await play({ tools: [spyTool('pay', 'write')], middleware: [{ name: 'm', wrapModelCall }] }, [
    PAY[0],
    ...PAY,
  ]);
  expect(requests[2].messages.map(({ content }) => content)).toEqual(['Go.!', '!', 'ok!', '!', 'ok!']);
});

test('a ToolError refuses the call', async () => {
  const { calls, result } = await pay(() => Promise.reject(new ToolError('permission_denied', 'Not yours.')));
  expect([calls, result]).toEqual([[], expect.stringMatching(/^Error \(permission_denied\): Not yours/)]);
});

test('a crash before next refuses the call, under the name of the middleware', async () => {
  const { calls, result } = await pay(boom);
  expect([calls, result]).toEqual([[], expect.stringContaining('Middleware "guard" failed: Boom.')]);
});

test('a crash after next does not hide the write, and does not leak its result', async () => {
  const { calls, result } = await pay((_, next) => next().then(boom));
  expect([calls.length, result]).toEqual([1, expect.stringMatching(/^The action happened.*"guard" failed/)]);
  expect(result).not.toContain('4242');
});

test('a middleware that hangs after a write does not hide it', async () => {
  const { result, unknownOutcomes } = await pay((_, next) => next().then(() => new Promise(() => {})), {
    timeout: 300,
  });
  expect([result, unknownOutcomes]).toEqual([expect.stringMatching(/^The action happened/), []]);
});

test('a write does not begin after its timeout', async () => {
  let late;
  const { calls, unknownOutcomes } = await pay((_, next) => (late = sleep(100).then(() => next())), { timeout: 20 });
  await expect(late).rejects.toThrow('timed out');
  expect([calls, unknownOutcomes]).toEqual([[], []]);
});

test("the tool's own error passes through unwrapped", async () => {
  const { result } = await pay((_, next) => next(), {
    run: () => Promise.reject(Object.assign(new Error('Gone.'), { status: 404 })),
  });
  expect(result).toMatch(/^Error \(not_found\): Gone\./);
});

test('a middleware that retries cannot repeat a write or swallow its unknown outcome', async () => {
  const run = () => Promise.reject(new ToolError('timeout', 'No answer.'));
  const { calls, unknownOutcomes } = await pay(
    (_, next) =>
      next()
        .catch(() => next())
        .catch(() => 'fine'),
    { run },
  );
  expect([calls.length, unknownOutcomes.length]).toEqual([1, 1]);
});

test.each([
  ['a copy', (call, next) => next({ ...call, args: { cents: 500 } })],
  ['the call itself', (call, next) => ((call.args.cents = 500), next())],
])('approved arguments cannot be changed through %s', async (_, wrap) => {
  const { calls, result } = await pay(wrap, { needsApproval: true }, { decisions: [{ type: 'approve' }] });
  expect([calls, result]).toEqual([[], expect.stringContaining('had approved')]);
});

test.each([
  ['Boom.', (_, next) => next().then(boom)],
  ['wrapModelCall must return a reply', async (_, next) => void (await next())],
])('a model middleware that fails with "%s" fails the run, and the call is billed', async (cause, wrapModelCall) => {
  const ending = await play({ middleware: [{ name: 'audit', wrapModelCall }] }, ['done']);
  expect(ending).toMatchObject({ code: 'agent_code_failed', usage: { modelCalls: 1 } });
  expect(ending.message).toContain(`Middleware "audit" failed: ${cause}`);
});

test('allowTools hides the other tools and refuses calls to them', async () => {
  const tools = [spyTool('pay', 'write'), spyTool('look', 'read')];
  const { requests, results } = await play({ tools }, PAY, { allowTools: ['look'] });
  expect(requests[0].tools.map(({ name }) => name)).toEqual(['look']);
  expect([tools[0].calls, results]).toEqual([[], [expect.stringContaining('Tools: look.')]]);
  expect(await play({ tools }, PAY, { allowTools: ['lock'] })).toMatchObject({ code: 'invalid_input' });
});

test('the context reaches instructions, predicates, tools and middleware', async () => {
  const seen = {};
  const note = (where, { tenant }) => void (seen[where] = tenant);
  const tool = spyTool('pay', 'write', (_, { context }) => note('tool', context), {
    needsApproval: (_, { context }) => note('predicate', context),
  });
  const middleware = {
    name: 'm',
    wrapModelCall: (request, next) => (note('model', request.context), next()),
    wrapToolCall: (call, next) => (note('call', call.context), next()),
  };
  const instructions = ({ tenant }) => `Serve ${tenant}.`;
  const { requests } = await play({ instructions, tools: [tool], middleware: [middleware] }, PAY, {
    context: { tenant: 't1' },
  });
  expect(seen).toEqual({ tool: 't1', predicate: 't1', model: 't1', call: 't1' });
  expect(requests[0].instructions).toMatch(/^Serve t1\./);
});

describe('arguments that middleware has changed', () => {
  const raise = (call, next) => next({ ...call, args: { ...call.args, cents: 500 } });
  const quota = { by: () => 'shop', max: 100, per: '1d' };

  test.each([
    ['need an approval', { needsApproval: ({ cents }) => cents > 100 }],
    ['needsApproval failed: Boom', { needsApproval: ({ cents }) => cents > 100 && boom() }],
    ['same key', { key: ({ cents }) => cents }],
    ['same key', { key: ({ cents }) => (cents > 100 ? boom() : 'order') }],
    ['undo would get the original', { undo: () => {} }],
    ['reconcile would get the original', { reconcile: () => ({ happened: false }) }],
    ['quota', { quota: { ...quota, amount: ({ cents }) => cents } }],
    ['quota', { quota: { ...quota, by: ({ cents }) => cents } }],
  ])('do not run if a guard answers otherwise: %s', async (why, guards) => {
    const { calls, result, unknownOutcomes } = await pay(raise, guards);
    expect([calls, unknownOutcomes]).toEqual([[], []]);
    expect(result).toMatch(new RegExp(`^Error \\(middleware_failed\\).*${why}`));
  });

  test('run if every guard answers the same', async () => {
    const { calls } = await pay(raise, { needsApproval: ({ cents }) => cents > 900, key: () => 'order', quota });
    expect(calls).toEqual([{ cents: 500 }]);
  });

  test('run if autoApprove has lifted the approval', async () => {
    expect((await pay(raise, { needsApproval: true }, { autoApprove: true })).calls).toEqual([{ cents: 500 }]);
  });
});

describe('the result that reconcile finds', () => {
  const lost = {
    run: () => Promise.reject(new ToolError('timeout', 'No answer.')),
    reconcile: () => ({ happened: true, result: 'card 4242' }),
    timeout: 500,
  };
  const mask = async (_, next) => (await next()).replace('4242', '****');

  test('passes through middleware, and the tool does not run again', async () => {
    const { calls, result, unknownOutcomes } = await pay(mask, lost);
    expect([calls.length, result, unknownOutcomes]).toEqual([1, 'card ****', []]);
  });

  test.each([
    ['refuses', () => Promise.reject(new ToolError('permission_denied', 'Not now.'))],
    ['crashes', (_, next) => next().then(boom)],
    ['hangs', () => new Promise(() => {})],
    ['answers by itself', () => 'You may not pay.'],
  ])('is withheld if middleware then %s, and the action still counts as done', async (_, second) => {
    let seen = 0;
    const { calls, result, unknownOutcomes } = await pay((call, next) => (seen++ ? second(call, next) : next()), lost);
    expect([calls.length, unknownOutcomes]).toEqual([1, []]);
    expect(result).toMatch(/^The action happened, but its result is withheld/);
    expect(result).not.toContain('4242');
  });

  test('does not reach a later settlement unmasked', async () => {
    const tools = [spyTool('pay', 'write', lost.run, { reconcile: lost.reconcile, undo() {} })];
    const activities = createActivities(new Agents(agentOf('a', tools, [{ name: 'mask', wrapToolCall: mask }])));
    const found = await activities['holdfast.reconcile']({ ...CALL, agent: 'a', runId: 'ended' }, ATTEMPT);
    expect(found).toMatchObject({ type: 'done', content: 'card ****', value: 'card ****' });
  });
});

const { signal } = new AbortController();
const ATTEMPT = {
  runId: 'run',
  number: 1,
  unwanted: signal,
  cancelled: signal,
  log: { info() {} },
  meter: noopMetricMeter,
};
const CALL = { callId: '1.1', tool: 'pay', args: {}, effect: 'write', action: 'one' };

function agentOf(name, tools, middleware, script = []) {
  return defineAgent({ name, instructions: 'Work.', model: scriptedModel(script), tools, middleware });
}

describe('in a sub-agent', () => {
  /** `top` calls `middle`, which calls `payer`, which looks and pays. */
  function team({ top, middle, payer } = {}) {
    const [look, pay] = [spyTool('look', 'read'), spyTool('pay', 'write')];
    const calling = (name, agent, middleware) =>
      agentOf(name, [agentTool(agent, { description: 'Helps.' })], middleware, [
        { tool: agent.name, args: { task: 'Pay.' } },
        'done',
      ]);
    const last = agentOf('payer', [look, pay], payer, [{ tool: 'look' }, ...PAY]);
    return {
      agent: calling('top', calling('middle', last, middle), top),
      look,
      pay,
      requests: last.models[0].requests,
    };
  }

  test("a caller's guard refuses a write", async () => {
    const wrapToolCall = ({ effect }, next) =>
      effect === 'read' ? next() : Promise.reject(new ToolError('permission_denied', 'Read only.'));
    const { agent, look, pay } = team({ top: [{ name: 'guard', wrapToolCall }] });
    await testRun(agent, 'Go.');
    expect([look.calls.length, pay.calls.length]).toEqual([1, 0]);
  });

  test("the callers' middleware is outermost, one that is listed twice runs once, and each knows the agent", async () => {
    const seen = [];
    const [a, b, c] = ['a', 'b', 'c'].map((name) => ({
      name,
      wrapToolCall: ({ agent, tool }, next) => (tool === 'pay' && seen.push(`${name} ${agent}`), next()),
    }));
    await testRun(team({ top: [a], middle: [b], payer: [c, a] }).agent, 'Go.');
    expect(seen).toEqual(['a payer', 'b payer', 'c payer']);
  });

  test.each([
    ['does not have', undefined],
    ['fails to resolve', () => JSON.parse('')],
  ])('a worker that %s a caller refuses the call', async (_, resolve) => {
    const pay = spyTool('pay', 'write');
    const activities = createActivities(new Agents(agentOf('payer', [pay]), resolve));
    const outcome = await activities['holdfast.tool']({ ...CALL, agent: 'payer', callers: ['top'] }, ATTEMPT);
    expect(outcome).toMatchObject({ type: 'failed', error: { message: expect.stringContaining('no agent "top"') } });
    expect(pay.calls).toEqual([]);
  });

  test.each([
    [['middle'], ['look'], 0],
    [['middle', 'pay'], ['look', 'pay'], 1],
  ])('allowTools %j offers %j', async (allowTools, offered, payments) => {
    const { agent, look, pay, requests } = team();
    await testRun(agent, 'Go.', { allowTools });
    expect(requests[0].tools.map(({ name }) => name)).toEqual(offered);
    expect([look.calls.length, pay.calls.length]).toEqual([1, payments]);
  });
});
