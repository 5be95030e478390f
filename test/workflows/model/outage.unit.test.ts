import { defineAgent, ModelError } from '../../../src';
import { scriptedModel } from '../../../src/testing';
import { spyTool } from '../../support/play';
import { worldOf } from '../../support/world';

const MINUTE = 60_000;
const pay = { tool: 'pay', args: {} };

/** A run that pays, and then finds its model down for `downMs` of the run's own clock. */
async function withOutage(downMs, { error = new ModelError('transient', '503'), from = 1, after, ...definition } = {}) {
  const undo = jest.fn();
  const tool = spyTool('pay', 'write', () => 'paid', { undo });
  const model = scriptedModel(({ messages }) => {
    const step = messages.filter(({ role }) => role === 'assistant').length;
    if (step >= from && world.skippedMs < downMs) throw error;
    return step === 0 ? pay : 'Done.';
  });
  const agent = defineAgent({ name: 'agent', instructions: 'Do it.', model, tools: [tool], ...definition });
  const { world, host } = worldOf(agent, { after: (...args) => after?.(world, ...args) });
  const { ending } = await host.runToEnd();
  const waits = world.notes.filter(({ type }) => type === 'wait_ended');
  return { ...ending, waits, ms: world.skippedMs, requests: model.requests.length, undos: undo.mock.calls.length };
}

test.each(['transient', 'rate_limited', 'timeout'])(
  '50 minutes of %s are waited out, as no working time',
  async (kind) => {
    const run = await withOutage(50 * MINUTE, { error: new ModelError(kind, 'Down.'), limits: { duration: '5s' } });
    expect(run).toMatchObject({ status: 'completed', undos: 0, usage: { modelCalls: 2, toolCalls: 1 } });
    expect(run.waits).toMatchObject([{ outcome: 'over', wait: { type: 'outage', cause: 'scripted: Down.' } }]);
    expect(run.ms).toBeLessThan(53 * MINUTE);
    expect(run.requests).toBeLessThan(200);
  },
);

test.each([
  [undefined, 60],
  ['10m', 10],
])('with outageTimeout %s, the run fails after %d minutes', async (outageTimeout, minutes) => {
  const run = await withOutage(Infinity, { outageTimeout });
  expect(run).toMatchObject({ code: 'model_failed', undos: 0, waits: [{ outcome: 'timeout' }] });
  expect(Math.floor(run.ms / MINUTE)).toBe(minutes);
});

test('an outage of a month takes a few hundred rounds', async () => {
  const { requests } = await withOutage(Infinity, { outageTimeout: '30d' });
  expect(requests / 4).toBeLessThan(300);
});

test.each([
  ['outageTimeout is 0', { outageTimeout: 0 }],
  ['the failure does not pass', { error: new ModelError('auth', 'No key.') }],
  ['it is the very first request', { from: 0 }],
])('a run does not wait when %s', async (_, options) => {
  expect(await withOutage(5 * MINUTE, options)).toMatchObject({ code: 'model_failed', waits: [] });
});

test('with outageTimeout set, the very first request waits too', async () => {
  expect((await withOutage(5 * MINUTE, { from: 0, outageTimeout: '1h' })).status).toBe('completed');
});

test("a provider's Retry-After is kept to", async () => {
  const run = await withOutage(20 * MINUTE, { error: new ModelError('rate_limited', 'Later.', 20 * MINUTE) });
  expect(run).toMatchObject({ status: 'completed', requests: 1 + 4 + 1 });
});

test('a cancel ends the wait', async () => {
  const after = (world) => (world.cancelled = world.notes.some(({ type }) => type === 'wait'));
  expect(await withOutage(Infinity, { after })).toMatchObject({ code: 'cancelled', waits: [{ outcome: 'dropped' }] });
});

test("onFailure 'keep' leaves side effects standing", async () => {
  const run = await withOutage(Infinity, { onFailure: 'keep' });
  expect(run).toMatchObject({ code: 'model_failed', undos: 0 });
  expect(run.undo).toBeUndefined();
});

describe("the agent's own code", () => {
  const refused = () => Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' });
  /** Throws on its second to tenth call. */
  const flaky = (error) => {
    let calls = 0;
    return (value) => (++calls > 1 && calls <= 10 ? Promise.reject(error) : value);
  };
  const places = {
    instructions: (through) => ({ instructions: () => through('Do it.') }),
    'middleware before the call': (through) => ({
      middleware: [{ name: 'm', wrapModelCall: async (request, next) => next(await through(request)) }],
    }),
    'middleware after the call': (through) => ({
      middleware: [{ name: 'm', wrapModelCall: async (_, next) => through(await next()) }],
    }),
  };

  test.each(Object.keys(places))('a refused connection in %s is waited out, and what it cost counts', async (place) => {
    const run = await withOutage(0, places[place](flaky(refused())));
    expect(run).toMatchObject({ status: 'completed', waits: [{ outcome: 'over' }] });
    expect(run.usage.modelCalls).toBe(run.requests);
  });

  test.each(Object.keys(places))('a bug in %s fails the run at once', async (place) => {
    const run = await withOutage(0, places[place](flaky(new TypeError('Oops.'))));
    expect(run).toMatchObject({ code: 'agent_code_failed', waits: [] });
  });

  test('rounds that are paid for end at the limits', async () => {
    const run = await withOutage(0, {
      ...places['middleware after the call'](flaky(refused())),
      limits: { modelCalls: 4 },
    });
    expect(run).toMatchObject({ status: 'stopped', reason: 'model_calls', requests: 4 });
  });
});

test('a lost worker uses up no attempt of the provider, and a call that always loses it is given up', async () => {
  const play = (faults) => {
    const agent = defineAgent({ name: 'agent', instructions: 'Do it.', model: scriptedModel(['Done.']) });
    return worldOf(agent, { faults }).host.runToEnd();
  };
  const lost = { type: 'lost_worker', times: 10 };
  expect((await play([lost, { type: 'timeout', times: 3 }])).ending.status).toBe('completed');
  expect((await play([lost, { type: 'timeout', times: 4 }])).ending.code).toBe('model_failed');
  expect((await play([{ ...lost, times: 100 }])).ending.code).toBe('model_failed');
});
