// The time limit and a cancel, against requests and tools that are really in flight.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { spyTool, until, useHarness } from '../../support/harness';
import { ask, text } from '../../support/model-server';

const h = useHarness();

/** A model that never replies. `closed` counts the requests that the worker has given up. */
function silentModel() {
  const seen = { closed: 0 };
  const model = h.model([(response) => response.on('close', () => seen.closed++)]);
  return { model, seen };
}

test('the time limit interrupts a model call', async () => {
  const { model, seen } = silentModel();
  const result = await h.run(h.agent({ model, limits: { duration: '2s' }, onLimit: 'stop' }));
  expect(result).toMatchObject({ status: 'stopped', reason: 'duration' });
  await until(() => seen.closed === model.seen.requests.length);
});

test('the time limit interrupts a read, and the model gives its last answer', async () => {
  let aborted = false;
  const look = spyTool('look', 'read', (_, { signal }) => once(signal, 'abort').then(() => (aborted = true)));
  const model = h.model(({ tool_choice }) => (tool_choice !== 'none' ? ask('look') : text('So far, nothing.')));
  const result = await h.run(h.agent({ model, tools: [look], limits: { duration: '6s' } }));
  expect(result).toMatchObject({ reason: 'duration', output: 'So far, nothing.' });
  await until(() => aborted);
});

test('the time limit never interrupts a write', async () => {
  let aborted;
  const pay = spyTool('pay', 'write', (_, { signal }) => sleep(6_000).then(() => (aborted = signal.aborted)));
  const agent = h.agent({ model: h.model([ask('pay')]), tools: [pay], limits: { duration: '6s' }, onLimit: 'stop' });
  expect(await h.run(agent)).toMatchObject({ reason: 'duration', unknownOutcomes: [] });
  expect([pay.calls.length, aborted]).toEqual([1, false]);
});

test('an AbortSignal cancels the run and closes the request in flight', async () => {
  const { model, seen } = silentModel();
  const controller = new AbortController();
  const run = await h.start(h.agent({ model }), 'Go.', { signal: controller.signal });
  await until(() => model.seen.requests.length);
  controller.abort();
  await expect(run.result()).rejects.toMatchObject({ code: 'cancelled' });
  await until(() => seen.closed === 1);
});
