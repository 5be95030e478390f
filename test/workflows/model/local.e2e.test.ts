import { randomUUID } from 'node:crypto';
import { openai } from '../../../src';
import { eventsOf, spyTool, useHarness } from '../../support/harness';
import { ask, asks, failure, text } from '../../support/model-server';

const h = useHarness();
const local = (script, options) => h.model(script, { local: true, ...options });
const look = (bytes = 10) => spyTool('look', 'read', ({ n }) => `Seen ${n}.`.padEnd(bytes, 'x'), { local: true });

async function ordinaryActivities(run) {
  const { events } = await h.client.temporal.workflow.getHandle(run.id).fetchHistory();
  return events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
}

test('local steps need no ordinary activity, and show in events and requests like any other', async () => {
  const model = local([ask('look', { n: 1 }), ask('look', { n: 2 }), text('Done.')]);
  const run = await h.start(h.agent({ model, tools: [look(1_000)] }));
  expect(await run.result()).toMatchObject({ output: 'Done.', usage: { modelCalls: 3, toolCalls: 2 } });

  expect(await ordinaryActivities(run)).toEqual([]);
  expect(await eventsOf(run, 'model', 'tool')).toMatchObject([
    { type: 'model', step: 1, attempts: 1, calls: [{ id: '1.1' }] },
    { type: 'tool', callId: '1.1', args: { n: 1 } },
    { type: 'model', step: 2 },
    { type: 'tool', callId: '2.1' },
    { type: 'model', step: 3, text: 'Done.' },
  ]);
  expect((await run.request(3)).messages.at(-1).content).toMatch(/^Seen 2\.x+$/);
});

test('an ordinary activity follows a failed attempt, after its Retry-After', async () => {
  const model = local([failure(429, {}, { 'retry-after': '1' }), text('Done.')], { retry: { maxDelay: '5s' } });
  const run = await h.start(h.agent({ model }));
  expect((await run.result()).output).toBe('Done.');
  expect(await ordinaryActivities(run)).toEqual(['holdfast.model']);
  expect(model.seen.requests[1].at - model.seen.requests[0].at).toBeGreaterThanOrEqual(1_000);
  expect((await run.request(1)).messages).toEqual([{ role: 'user', content: 'Go.' }]);
});

test('a message that comes during a local step stops the write that it asks for', async () => {
  const id = randomUUID();
  const pay = spyTool('pay', 'write');
  const model = local(async (_, index) => {
    if (index > 0) return text('Stopped.');
    await h.client.temporal.workflow.getHandle(id).signal('send', 'Stop.');
    return ask('pay');
  });
  expect((await h.run(h.agent({ model, tools: [pay] }), 'Pay.', { id })).output).toBe('Stopped.');
  expect(pay.calls).toEqual([]);
});

test('local steps with large results do not pass what Temporal takes in one task', async () => {
  const step = (index) => asks(...[1, 2, 3, 4, 5, 6].map((n) => ['look', { n: index * 10 + n }]));
  const model = local(({ tools }, index) => (tools && index < 14 ? step(index) : text('Done.')));
  expect((await h.run(h.agent({ model, tools: [look(60_000)] }))).usage.toolCalls).toBe(84);
});

test('on a thread, only a call that has to read the earlier messages is ordinary and asks once', async () => {
  const thread = randomUUID();
  const model = local([text('One.'), ask('look'), text('Two.')]);
  const agent = h.agent({ model, tools: [look()] });
  await h.run(agent, 'First.', { thread });
  const run = await h.start(agent, 'Second.', { thread });
  await run.result();
  expect((await ordinaryActivities(run)).filter((name) => name.endsWith('model'))).toHaveLength(1);
  expect(model.seen.requests).toHaveLength(3);
  expect((await run.request(2)).messages).toHaveLength(5);

  const third = await h.start(agent, 'Third.', { thread });
  await third.result();
  expect(await ordinaryActivities(third)).not.toContain('holdfast.model');
  expect(model.seen.requests[3].messages.slice(-2)).toMatchObject([{ content: 'Two.' }, { content: 'Third.' }]);
});

test.each([{ stream: true }, { requestsPerSecond: 1 }])('a local model refuses %j', (options) => {
  expect(() => openai('m', { local: true, ...options })).toThrow('is local, so it cannot have');
});
