import { setMaxListeners } from 'node:events';
import { noopMetricMeter } from '@temporalio/common';
import { defineAgent, ToolError } from '../../../src';
import { createActivities } from '../../../src/activities';
import { Agents } from '../../../src/activities/agents';
import { scriptedModel } from '../../../src/testing';
import { play, spyTool } from '../../support/play';

const PAY = [{ tool: 'pay' }, 'done'];
const withStatus = (status) => Object.assign(new Error('No.'), { status });

test.each([
  ['a 502', withStatus(502), 1],
  ['a bug', new TypeError('No id.'), 1],
  ['a 409', withStatus(409), 0],
  ['a ToolError', new ToolError('failed', 'No.'), 0],
])('after %s, reconcile is asked only if the write may have happened', async (_, error, times) => {
  const reconcile = jest.fn(() => ({ happened: true, result: 'found' }));
  const { results } = await play({ tools: [spyTool('pay', 'write', () => Promise.reject(error), { reconcile })] }, PAY);
  expect(reconcile).toHaveBeenCalledTimes(times);
  expect(results[0]).toMatch(times ? /^found$/ : /^Error \(failed\)/);
});

test('after a plain Error the model reads it and goes on, and a repeat waits for a person', async () => {
  const pay = spyTool('pay', 'write', () => Promise.reject(new Error('Payment failed.')));
  const { status, results, approvals } = await play({ tools: [pay] }, [{ tool: 'pay' }, ...PAY]);
  expect([status, pay.calls.length, approvals[0].why]).toEqual(['completed', 1, 'unknown_outcome']);
  expect(results[0]).toMatch(/^Error \(unknown_outcome\).*Payment failed\.\nHint/);
  expect(results[0]).not.toContain('ToolError');
});

test.each([
  ['write', new Error('No.'), 'unknown'],
  ['idempotent', new Error('No.'), 'unknown'],
  ['write', new ToolError('failed', 'No.'), 'notUndone'],
  ['idempotent', new ToolError('failed', 'No.'), 'notUndone'],
])('the undo of a %s that throws %p is listed under %s', async (effect, error, list) => {
  const tools = [spyTool('pay', effect, undefined, { undo: () => Promise.reject(error) })];
  const { undo } = await play({ tools, onFailure: 'undo' }, [{ tool: 'pay' }]);
  expect(undo[list]).toMatchObject([{ tool: 'pay' }]);
});

test("after a plain Error the log suggests a ToolError, and does not quote the error's message", async () => {
  const tools = [spyTool('pay', 'write', () => Promise.reject(new Error('Card 4242.')))];
  const agent = defineAgent({ name: 'agent', instructions: 'Pay.', model: scriptedModel([]), tools });
  const log = { info() {}, warn: jest.fn() };
  await createActivities(new Agents(agent))['holdfast.tool'](
    { agent: 'agent', callId: '1.1', tool: 'pay', args: {}, effect: 'write', action: 'pay 1' },
    { runId: 'run', number: 1, log, meter: noopMetricMeter, claim: async () => Infinity },
  );
  expect(log.warn.mock.calls).toEqual([[expect.stringContaining('throw a ToolError'), expect.anything()]]);
  expect(JSON.stringify(log.warn.mock.calls)).not.toContain('4242');
});

test('an undo whose time runs out before Temporal lets it begin can be tried again, and does not run later', async () => {
  const undo = jest.fn();
  const tools = [spyTool('pay', 'write', undefined, { undo, timeout: 20 })];
  const agent = defineAgent({ name: 'agent', instructions: 'Pay.', model: scriptedModel([]), tools });
  let letBegin;
  const claim = () => new Promise((resolve) => (letBegin = resolve));
  const outcome = await createActivities(new Agents(agent))['holdfast.tool'](
    { agent: 'agent', callId: '1.1', tool: 'pay', args: {}, effect: 'write', action: 'undo 1', undo: { runId: 'run' } },
    { runId: 'run', number: 1, log: { info() {}, warn() {} }, meter: noopMetricMeter, claim },
  );
  letBegin(Infinity);
  await new Promise(setImmediate);
  expect(outcome).toMatchObject({ type: 'failed', error: { kind: 'not_started' } });
  expect(undo).not.toHaveBeenCalled();
});

describe('an idempotent call', () => {
  const throwing = (errors, rest) =>
    spyTool('pay', 'idempotent', (_, __, number) => Promise.reject(errors[number - 1]), rest);

  test.each([
    ['no answer to any attempt', [502, 504, 502], 'unknown_outcome'],
    ['no answer, and then a refusal', [502, 409], 'unknown_outcome'],
    ['no answer between refusals', [429, 502, 429], 'unknown_outcome'],
    ['a plain Error', [undefined], 'unknown_outcome'],
    ['a refusal of every attempt', [429, 429, 429], 'rate_limited'],
    ['two kinds of refusal', [429, 404], 'not_found'],
  ])('with %s (%p) ends as %s', async (_, statuses, kind) => {
    const pay = throwing(statuses.map(withStatus));
    const { results, unknownOutcomes } = await play({ tools: [pay] }, PAY);
    expect(results[0]).toContain(`Error (${kind})`);
    expect([pay.calls.length, unknownOutcomes.length]).toEqual([statuses.length, Number(kind === 'unknown_outcome')]);
  });

  test.each([1, 3])('is unknown if it loses %i workers and gets no result', async (times) => {
    const tools = [throwing(Array(3).fill(withStatus(409)))];
    const { unknownOutcomes } = await play({ tools }, PAY, { faults: [{ type: 'lost_worker', tool: 'pay', times }] });
    expect(unknownOutcomes).toHaveLength(1);
  });

  test('is unknown although middleware hides its error', async () => {
    const middleware = [{ name: 'calm', wrapToolCall: (_, next) => next().catch(() => 'Nothing was paid.') }];
    const { unknownOutcomes } = await play({ tools: [throwing([new Error('No.')])], middleware }, PAY);
    expect(unknownOutcomes).toHaveLength(1);
  });

  test.each([
    ['server_error', true, /^found$/],
    ['server_error', false, /did not happen/],
    ['lost_worker', true, /^found$/],
    ['lost_worker', false, /unknown.*may still be running/],
  ])('after a %s, is reconciled with happened: %s', async (type, happened, told) => {
    const tools = [spyTool('pay', 'idempotent', undefined, { reconcile: () => ({ happened, result: 'found' }) })];
    const { results } = await play({ tools }, PAY, { faults: [{ type, tool: 'pay', times: 3 }] });
    expect(results[0]).toMatch(told);
  });
});

describe('a write that outlasts its timeout', () => {
  const call = { agent: 'agent', callId: '1.1', tool: 'pay', args: {}, effect: 'write', action: 'pay 1' };
  const { signal } = new AbortController();
  setMaxListeners(0, signal);
  const attempt = {
    runId: 'run',
    execution: 'execution',
    number: 1,
    unwanted: signal,
    cancelled: signal,
    log: { info() {}, warn() {} },
    meter: noopMetricMeter,
    claim: async () => Infinity,
  };
  const notHappened = { reconcile: () => ({ happened: false }) };

  function workerWith(tool, middleware) {
    const agent = defineAgent({
      name: 'agent',
      instructions: 'Pay.',
      model: scriptedModel([]),
      tools: [tool],
      middleware,
    });
    const activities = createActivities(new Agents(agent));
    return {
      run: (number = 1) => activities['holdfast.tool'](call, { ...attempt, number }),
      ask: (fields = { stillRunning: true }) => activities['holdfast.reconcile']({ ...call, ...fields }, attempt),
    };
  }

  async function timedOut(options, middleware) {
    const ending = {};
    const run = () => new Promise((resolve, reject) => Object.assign(ending, { resolve, reject }));
    const tool = spyTool('pay', 'write', run, { timeout: 50, ...options });
    const worker = workerWith(tool, middleware);
    expect(await worker.run()).toMatchObject({ type: 'unknown', stillRunning: true });
    return { ...worker, ...ending, tool };
  }

  test.each([{}, notHappened])('gives its late result, with %p', async (options) => {
    const { ask, resolve } = await timedOut({ ...options, undo() {} });
    const asked = ask();
    setImmediate(resolve, { id: 7 });
    expect(await asked).toMatchObject({ type: 'done', content: '{"id":7}', value: { id: 7 } });
  });

  test('passes its late result through middleware', async () => {
    const redact = { name: 'redact', wrapToolCall: async (_, next) => (await next()).replace(/\d/g, '*') };
    const { ask, resolve } = await timedOut({}, [redact]);
    resolve('card 4242');
    expect(await ask()).toMatchObject({ type: 'done', content: 'card ****' });
  });

  test.each([{}, notHappened])('stays unknown while it runs, with %p', async (options) => {
    expect(await (await timedOut(options)).ask()).toMatchObject({ type: 'unknown' });
  });

  test('has not happened only for the worker that saw it end', async () => {
    const { ask, reject, tool } = await timedOut(notHappened);
    reject(new Error('Too late.'));
    expect(await workerWith(tool).ask()).toMatchObject({ type: 'unknown' });
    expect(await ask()).toEqual({ type: 'not_happened' });
  });

  test('has happened for any worker whose reconcile finds it', async () => {
    const { tool } = await timedOut({ reconcile: () => ({ happened: true, result: 'found' }) });
    expect(await workerWith(tool).ask()).toMatchObject({ type: 'done', content: 'found' });
  });

  test('stays unknown while it runs, also when the workflow does not know that it runs', async () => {
    const found = await (await timedOut(notHappened)).ask({});
    expect(found).toEqual({ type: 'unknown', cause: expect.stringContaining('may still be running') });
  });

  test('is not still running if its signal stopped it', async () => {
    const run = (_, context) => new Promise((resolve) => context.signal.addEventListener('abort', resolve));
    const worker = workerWith(spyTool('pay', 'write', run, { timeout: 50, ...notHappened }));
    const verdict = await worker.run();
    expect(verdict.type).toBe('unknown');
    expect(verdict).not.toHaveProperty('stillRunning');
    expect(await worker.ask({})).toEqual({ type: 'not_happened' });
  });

  test('does not run in a second attempt', async () => {
    const tool = spyTool('pay', 'write');
    expect(await workerWith(tool).run(2)).toMatchObject({ type: 'unknown', stillRunning: true });
    expect(tool.calls).toEqual([]);
  });
});

describe('injected faults', () => {
  test('a server_error after a commit is unknown, and a repeat waits for a person', async () => {
    const pay = spyTool('pay', 'write');
    const ending = await play({ tools: [pay] }, [{ tool: 'pay' }, ...PAY], {
      faults: [{ type: 'server_error', tool: 'pay' }],
    });
    expect(ending).toMatchObject({ unknownOutcomes: [{ tool: 'pay' }], approvals: [{ why: 'unknown_outcome' }] });
    expect(pay.calls).toHaveLength(1);
  });

  test("a model's server_error is retried", async () => {
    const ending = await play({ tools: [] }, ['done'], { faults: [{ type: 'server_error', times: 99 }] });
    expect(ending).toMatchObject({ code: 'model_failed', message: expect.stringContaining('Injected server_error') });
    expect(await play({ tools: [] }, ['done'], { faults: [{ type: 'server_error' }] })).toMatchObject({
      output: 'done',
    });
  });

  test.each([
    [true, /^paid$/],
    [false, /timed out after 3600 s.* did not happen/],
  ])('a late_commit with ran: %s is settled with no wait for the timeout', async (ran, told) => {
    const run = (_, { signal }) => (signal.throwIfAborted(), 'paid');
    const pay = spyTool('pay', 'write', run, { timeout: '1h', reconcile: () => ({ happened: false }) });
    const { results } = await play({ tools: [pay] }, PAY, { faults: [{ type: 'late_commit', tool: 'pay', ran }] });
    expect(results[0]).toMatch(told);
    expect(pay.calls).toHaveLength(Number(ran));
  });

  test('a late_commit needs a tool', async () => {
    await expect(play({ tools: [] }, [], { faults: [{ type: 'late_commit' }] })).rejects.toThrow('needs a tool');
  });
});
