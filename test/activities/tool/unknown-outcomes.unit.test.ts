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

test('an idempotent call that may have acted gets no hint to try again', async () => {
  const tools = [spyTool('pay', 'idempotent', () => Promise.reject(withStatus(502)))];
  expect((await play({ tools }, PAY)).results[0]).toMatch(/\nHint: It may have taken effect[^\n]*$/);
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

  test('fails the check of a workflow that would read "unknown" as "not happened"', async () => {
    await expect((await timedOut(notHappened)).ask({})).rejects.toThrow('may still be running');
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
