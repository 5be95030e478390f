import { randomUUID } from 'node:crypto';
import { ServiceError, WorkflowClient } from '@temporalio/client';
import { agentTool } from '../../src';
import { eventsOf, pending, spyTool, until, useHarness } from '../support/harness';
import { ask, failure, text, toolResults } from '../support/model-server';

const h = useHarness();
const REFUSED = failure(401);
const failureOf = (run) => run.result().then(JSON.stringify, (error) => error);
const typesOf = async (run, ...types) => (await eventsOf(run, ...types)).map(({ type }) => type);
const saidIn = (request) => JSON.stringify(request.messages);

/** A run that has paid and then failed. `later` are the model's replies after that. */
async function failedAfterPaying(later, definition = {}, options = {}) {
  const keys = [];
  const undone = [];
  const pay = spyTool('pay', 'write', (_, { idempotencyKey }) => `receipt ${keys.push(idempotencyKey)}`, {
    key: () => 'order-1',
    keyScope: 'run',
    undo: (args) => void undone.push(args),
  });
  const model = h.model([ask('pay', { cents: 5 }), REFUSED, ...later]);
  const agent = h.agent({ model, tools: [pay], onFailure: 'keep', ...definition });
  const run = await h.start(agent, 'Go.', options);
  expect(await failureOf(run)).toMatchObject({ code: 'model_failed' });
  return { run, agent, keys, undone, requests: model.seen.requests };
}

test('a failed run goes on from its last step, as one run with one story', async () => {
  const { run, keys, undone, requests } = await failedAfterPaying([text('Paid.')]);
  const before = await run.describe();
  const [{ cursor }] = await eventsOf(run, 'end');

  await run.retry();

  const usage = { modelCalls: 2, toolCalls: 1 };
  expect(await run.result()).toMatchObject({ output: 'Paid.', usage });
  expect({ paid: keys.length, undone }).toEqual({ paid: 1, undone: [] });
  expect(requests[2].messages).toEqual(requests[1].messages);
  const story = ['start', 'tool', 'end', 'retried', 'end'];
  expect(await typesOf(run, ...story)).toEqual(story);
  const rest = [];
  for await (const { type } of run.events({ after: cursor })) rest.push(type);
  expect(rest).toEqual(['retried', 'model_start', 'model', 'end']);

  const summary = { state: 'completed', startedAt: before.startedAt, usage };
  expect(await run.describe()).toMatchObject(summary);
  const listed = await until(async () => {
    const found = [];
    for await (const each of h.client.list({ since: before.startedAt })) if (each.id === run.id) found.push(each);
    return found.some(({ state }) => state === 'completed') && found;
  });
  expect(listed).toMatchObject([summary]);
});

test('the model is told what was undone, and doing it again has a new idempotency key', async () => {
  const again = [ask('pay', { cents: 5 }), text('Paid.')];
  const { run, keys, undone, requests } = await failedAfterPaying(again, { onFailure: 'undo' });
  await run.retry();
  expect(await run.result()).toMatchObject({ output: 'Paid.' });
  expect(saidIn(requests[2])).toMatch(/undone/);
  expect(undone).toHaveLength(1);
  expect(new Set(keys).size).toBe(2);
});

test('new limits go over those of the run, and count what was spent', async () => {
  const [a, b] = [spyTool('a', 'write'), spyTool('b', 'write')];
  const model = h.model((request) => {
    const step = toolResults(request).length;
    return step < 4 ? ask(step < 2 ? 'a' : 'b', { step }) : text('Done.');
  });
  const limits = { modelCalls: 1, perTool: { a: 1, b: 1 } };
  const run = await h.start(h.agent({ model, tools: [a, b] }), 'Go.', { limits, onLimit: 'stop' });
  expect(await run.result()).toMatchObject({ status: 'stopped', reason: 'model_calls' });

  await expect(run.retry({ limits: { modelCalls: -1 } })).rejects.toThrow(/modelCalls/);
  await run.retry({ limits: { modelCalls: 9, perTool: { a: 2 } } });
  expect(await run.result()).toMatchObject({ status: 'stopped', reason: 'tool_calls', usage: { modelCalls: 4 } });
  expect({ a: a.calls.length, b: b.calls.length }).toEqual({ a: 2, b: 1 });
});

test('a cancelled run goes on, and asks again for what was not approved', async () => {
  const pay = spyTool('pay', 'write', undefined, { needsApproval: true });
  const run = await h.start(h.agent({ model: h.model([ask('pay'), ask('pay'), text('Paid.')]), tools: [pay] }));
  await pending(run);
  await expect(run.retry()).rejects.toMatchObject({ name: 'RetryError', code: 'open' });
  await run.cancel();
  expect(await failureOf(run)).toMatchObject({ code: 'cancelled' });

  await run.retry();
  await run.decide((await pending(run))[0].id, { type: 'approve' });
  expect(await run.result()).toMatchObject({ output: 'Paid.' });
  expect(pay.calls).toHaveLength(1);
  await expect(run.retry()).rejects.toMatchObject({ code: 'completed' });
});

test('retries at once go on once, and one after the other go on twice', async () => {
  let fail;
  const failed = new Promise((resolve) => (fail = () => resolve(REFUSED)));
  const { run, keys, requests } = await failedAfterPaying([failed, text('Paid.')]);
  await Promise.all([run.retry(), run.retry(), h.client.get(run.id).retry()]);
  fail();
  expect(await failureOf(run)).toMatchObject({ code: 'model_failed' });
  expect(requests).toHaveLength(3);

  await run.retry();
  expect(await run.result()).toMatchObject({ output: 'Paid.', usage: { toolCalls: 1 } });
  expect(keys).toHaveLength(1);
  expect(await typesOf(run, 'start', 'retried', 'end')).toEqual(['start', 'end', 'retried', 'end', 'retried', 'end']);
});

test('a start that a busy server cuts off is sent again, and is then reported as unconfirmed', async () => {
  const { run } = await failedAfterPaying([text('Paid.')]);
  const cutOff = new Error('Failed to start Workflow', {
    cause: Object.assign(new Error('1 CANCELLED'), { code: 1, details: 'Call cancelled', metadata: {} }),
  });
  const start = jest.spyOn(WorkflowClient.prototype, 'start').mockRejectedValue(cutOff);
  try {
    await expect(run.retry()).rejects.toThrow('too slow to confirm the retry');
    start.mockRestore();
    jest.spyOn(WorkflowClient.prototype, 'start').mockRejectedValueOnce(cutOff);
    await run.retry();
  } finally {
    jest.restoreAllMocks();
  }
  expect(await run.result()).toMatchObject({ output: 'Paid.' });
});

test('a query that the server drops is asked again, and does not make the history unreadable', async () => {
  const { run } = await failedAfterPaying([text('Paid.')]);
  const grpcError = (code) => Object.assign(new Error(`gRPC ${code}`), { code, details: 'Dropped', metadata: {} });
  const dropped = (code) => new ServiceError('Failed to query Workflow', { cause: grpcError(code) });
  const query = jest.spyOn(WorkflowClient.prototype as never, '_queryWorkflowHandler' as never) as jest.SpyInstance;
  try {
    query.mockRejectedValueOnce(dropped(13));
    await expect(run.retry()).rejects.toMatchObject({ message: 'gRPC 13' });
    query.mockRejectedValueOnce(dropped(14)).mockRejectedValueOnce(dropped(1));
    await run.retry();
  } finally {
    query.mockRestore();
  }
  expect(await run.result()).toMatchObject({ output: 'Paid.' });
});

test('a follower stops at the end that it has waited for', async () => {
  const { run } = await failedAfterPaying([text('Paid.')]);
  const ends = [];
  for await (const event of run.events()) {
    if (event.type === 'start') await run.retry();
    if (event.type === 'end') ends.push(event.ending.status);
  }
  expect(ends).toEqual(['failed']);
  await run.result();
});

test('a thread gets the messages and the spending of a retried run once', async () => {
  const thread = randomUUID();
  const { run, agent, requests } = await failedAfterPaying([text('Paid.'), text('Bye.')], {}, { thread });
  await run.retry();
  await run.result();
  await h.run(agent, 'Thanks.', { thread });
  const roles = requests.at(-1).messages.map(({ role }) => role);
  expect(roles.slice(1)).toEqual(['user', 'assistant', 'tool', 'assistant', 'user']);
  const memory = await h.client.temporal.workflow.getHandle(`holdfast-thread/${thread}`).query('thread');
  expect(memory.usage).toMatchObject({ modelCalls: 3, toolCalls: 1 });
});

test.each([
  ['has moved on', (agent, thread) => h.run(agent, 'Never mind.', { thread })],
  ['was deleted', (_, thread) => h.client.deleteThread(thread)],
])('a run whose thread %s is refused', async (_, change) => {
  const thread = randomUUID();
  const { run, agent } = await failedAfterPaying([text('Fine.')], {}, { thread });
  await change(agent, thread);
  await expect(run.retry()).rejects.toMatchObject({ code: 'thread_moved_on', runId: run.id });
  expect(await failureOf(run)).toMatchObject({ code: 'model_failed' });
});

test('a retry that queues behind another run of its thread fails when its turn comes', async () => {
  const thread = randomUUID();
  const { run } = await failedAfterPaying([], {}, { thread });
  const mail = spyTool('mail', 'write', undefined, { needsApproval: true });
  const other = await h.start(h.agent({ model: h.model([ask('mail'), text('Sent.')]), tools: [mail] }), 'Mail.', {
    thread,
  });
  const [{ id }] = await pending(other);
  await run.retry();
  await other.decide(id, { type: 'approve' });
  expect(await failureOf(run)).toMatchObject({ code: 'thread_moved_on', usage: { modelCalls: 1 } });
});

test('a run that was cancelled in the queue does not say its input and its messages twice', async () => {
  const thread = randomUUID();
  const model = h.model([ask('mail'), text('Sent.'), text('Done.')]);
  const agent = h.agent({ model, tools: [spyTool('mail', 'write', undefined, { needsApproval: true })] });
  const first = await h.start(agent, 'Mail.', { thread });
  const [{ id }] = await pending(first);
  const run = await h.start(agent, 'Second.', { thread });
  await run.send('Extra.');
  await run.cancel();
  await failureOf(run);
  await first.decide(id, { type: 'approve' });
  await first.result();
  await run.retry();
  await run.result();
  const said = (await h.client.thread(thread).messages()).filter(({ role }) => role === 'user');
  expect(said.map(({ content }) => content)).toEqual([
    'Mail.',
    'Second.',
    'Extra.',
    expect.stringMatching(/^An earlier/),
  ]);
});

test('a retried run takes messages again', async () => {
  const mail = spyTool('mail', 'write', undefined, { needsApproval: true });
  const model = h.model([REFUSED, ask('mail'), text('Sent.')]);
  const run = await h.start(h.agent({ model, tools: [mail] }));
  await failureOf(run);
  await run.retry();
  await pending(run);
  await h.client.temporal.workflow.getHandle(run.id).signal('send', 'Be polite.');
  await run.result();
  expect(saidIn(model.seen.requests.at(-1))).toContain('Be polite.');
});

test('an unknown outcome still holds its action back', async () => {
  const pay = spyTool('pay', 'write', () => {
    throw Object.assign(new Error('Bad gateway'), { status: 502 });
  });
  const model = h.model([ask('pay'), REFUSED, ask('pay'), text('Ask the bank.')]);
  const run = await h.start(h.agent({ model, tools: [pay] }));
  expect((await failureOf(run)).unknownOutcomes).toHaveLength(1);

  await run.retry();
  await run.decide((await pending(run))[0].id, { type: 'reject' });
  expect((await run.result()).unknownOutcomes).toMatchObject([{ tool: 'pay', callId: '1.1' }]);
  expect(pay.calls).toHaveLength(1);
});

test('a run whose agent was missing begins with its whole task', async () => {
  const model = h.model([text('Mailed.')]);
  const long = `${'Go on. '.repeat(100)}Now.`;
  const early = await h.client.start('not-yet', long);
  expect(await failureOf(early)).toMatchObject({ code: 'unknown_agent' });
  h.agent({ name: 'not-yet', model });
  await early.retry();
  expect(await early.result()).toMatchObject({ output: 'Mailed.' });
  expect(model.seen.requests.at(-1).messages.slice(1)).toEqual([{ role: 'user', content: long }]);
});

test('a terminated run and a sub-agent are refused', async () => {
  const child = h.agent({ model: h.model([REFUSED]) });
  const pay = spyTool('pay', 'write', undefined, { needsApproval: true });
  const model = h.model([ask(child.name, { task: 'Help.' }), ask('pay')]);
  const run = await h.start(h.agent({ model, tools: [agentTool(child, { description: 'Helps.' }), pay] }));
  await pending(run);
  await h.client.temporal.workflow.getHandle(run.id).terminate();
  await expect(run.retry()).rejects.toMatchObject({ code: 'terminated' });
  await expect(h.client.get(`${run.id}/1.1`).retry()).rejects.toMatchObject({ code: 'sub_agent' });
});
