// What a run did is not forgotten when it is terminated or reset.
import { randomUUID } from 'node:crypto';
import { agentTool } from '../../../src';
import { pending, reset, spyTool, until, useHarness } from '../../support/harness';
import { ask, asks, failure, text, toolResults } from '../../support/model-server';

const h = useHarness();
const handleOf = (id) => h.client.temporal.workflow.getHandle(id);
const lastMessage = (model) => model.seen.requests.at(-1).messages.at(-1).content;

/** Pays at once, except order 2, which stays in flight until the test ends. */
const releases = [];
const payTool = (options) =>
  spyTool('pay', 'write', ({ order }) => (order === 2 ? new Promise((done) => releases.push(done)) : 'paid'), options);
afterEach(() => releases.splice(0).forEach((release) => release('paid')));

test("a terminated run's messages, spending and write in flight reach its thread", async () => {
  const [thread, pay] = [randomUUID(), payTool()];
  const model = h.model([
    asks(['pay', { order: 1 }], ['pay', { order: 2 }], ['pay', { order: 3 }]),
    ask('pay'),
    text('Ok.'),
  ]);
  const agent = h.agent({ model, tools: [pay] });
  const first = await h.start(agent, 'Pay.', { thread });
  await until(() => pay.calls.length === 2);
  await handleOf(first.id).terminate();

  const second = await h.start(agent, 'Again.', { thread });
  const [approval] = await pending(second);
  expect(approval).toMatchObject({ why: 'unknown_outcome', explanation: expect.stringContaining('{"order":2}') });
  expect(toolResults(model.seen.requests[1])).toEqual([
    'paid',
    expect.stringContaining('may or may not have happened'),
    expect.stringContaining('not_run'),
  ]);
  await second.decide(approval.id, { type: 'not_happened' });
  await second.result();
  expect(pay.calls).toHaveLength(3);
  expect(await handleOf(`holdfast-thread/${thread}`).query('thread')).toMatchObject({
    usage: { modelCalls: 3, toolCalls: 3 },
    doubts: [],
  });
});

test('a run that joins the queue again after its end leaves nothing twice', async () => {
  const [thread, agent] = [randomUUID(), h.agent({ model: h.model([text('Ok.')]) })];
  const { runId } = await h.run(agent, 'One.', { thread });
  await h.run(agent, 'Two.', { thread });
  await handleOf(`holdfast-thread/${thread}`).signal('join', runId);
  await h.run(agent, 'Three.', { thread });
  const { messages, usage } = await handleOf(`holdfast-thread/${thread}`).query('thread');
  expect(messages.map(({ content }) => content)).toEqual(['One.', 'Ok.', 'Two.', 'Ok.', 'Three.', 'Ok.']);
  expect(usage.modelCalls).toBe(3);
});

test('the caller of a terminated sub-agent is told which writes stand and which are unknown', async () => {
  const pay = payTool();
  const clerk = h.agent({ model: h.model([ask('pay', { order: 1 }), ask('pay', { order: 2 })]), tools: [pay] });
  const model = h.model([ask('clerk', { task: 'Pay.' }), text('Ok.')]);
  const run = await h.start(h.agent({ model, tools: [agentTool(clerk, { name: 'clerk', description: 'Pays.' })] }));
  await until(() => pay.calls.length === 2);
  await handleOf(`${run.id}/1.1`).terminate();

  expect(await run.result()).toMatchObject({ usage: { modelCalls: 4 }, unknownOutcomes: [{ args: { order: 2 } }] });
  expect(lastMessage(model)).toMatch(/terminated.*stand:\n- pay \{"order":1\}.*unknown:\n- pay \{"order":2\}/s);
});

describe('a reset after an undo', () => {
  const scheduled = (events) => events.flatMap((each) => each.activityTaskScheduledEventAttributes ?? []);

  async function failedAndUndone() {
    const keys = [];
    const undo = jest.fn();
    const book = spyTool('book', 'write', (_, { idempotencyKey }) => keys.push(idempotencyKey), {
      undo,
      key: () => 'k',
      keyScope: 'run',
    });
    const model = h.model([ask('book'), failure(400), ask('book'), text('Booked.')]);
    const run = await h.start(h.agent({ model, tools: [book], onFailure: 'undo' }));
    await expect(run.result()).rejects.toMatchObject({ undo: { undone: [{ tool: 'book' }] } });
    return { run, model, keys, undo };
  }

  test('tells the model, and books again under a new key once a person agrees', async () => {
    const { run, model, keys } = await failedAndUndone();
    await reset(h.client, run.id, (events) => scheduled(events).at(-2).workflowTaskCompletedEventId);
    const [approval] = await pending(run);
    expect(lastMessage(model)).toMatch(/reset.*were undone:\n- book/s);
    await run.decide(approval.id, { type: 'approve' });
    await run.result();
    expect(new Set(keys).size).toBe(2);
  });

  test('to the undo itself reports it as undone, and does not undo again', async () => {
    const { run, undo } = await failedAndUndone();
    await reset(h.client, run.id);
    await expect(run.result()).rejects.toMatchObject({ undo: { undone: [{ tool: 'book' }], notUndone: [] } });
    expect(undo).toHaveBeenCalledTimes(1);
  });
});
