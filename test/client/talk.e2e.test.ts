// Messages, events, delays and threads as data, through the client.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { agentTool, askUser, waitForEvent } from '../../src';
import { AgentClient } from '../../src/client';
import { createWorker } from '../../src/worker';
import { eventsOf, pending, spyTool, until, useHarness } from '../support/harness';
import { ask, text, toolResults } from '../support/model-server';

const h = useHarness();
const gated = (needsApproval = true, rest = {}) => spyTool('pay', 'write', () => 'paid', { needsApproval, ...rest });
const heard = ({ messages }) => messages.flatMap(({ role, content }) => (role === 'user' ? content : []));
const echo = (request) => text(heard(request).join(' '));
const waiting = (run) => until(async () => (await run.waits())[0]);
const contents = async (thread, role) =>
  (await h.client.thread(thread).messages()).flatMap((each) => (!role || each.role === role ? each.content : []));
const isGone = (workflowId, runId) =>
  h.client.temporal.workflow
    .getHandle(workflowId, runId)
    .describe()
    .then(
      () => false,
      (error) => error.name === 'WorkflowNotFoundError',
    );
const awaitPayment = () =>
  waitForEvent({
    name: 'await_payment',
    description: 'Waits.',
    input: z.object({}),
    event: () => 'paid',
    payload: z.object({ cents: z.int() }),
  });

/** A client on a task queue that has a worker only during `work`. */
function alone(agent) {
  const taskQueue = randomUUID();
  const settings = { address: h.address, taskQueue, agents: [agent], logLevel: 'ERROR', drainTime: 100 };
  return {
    client: new AgentClient(h.client.temporal, { taskQueue }),
    work: async (until) => (await createWorker(settings)).runUntil(until),
  };
}

describe('send and emit', () => {
  test('each gets its verdict, and a resend counts once, also after the end', async () => {
    const model = h.model([ask('await_payment'), ask('await_payment'), text('Done.')]);
    const run = await h.start(h.agent({ model, tools: [awaitPayment()] }));
    await waiting(run);
    await expect(run.send(' ')).rejects.toMatchObject({ name: 'SendError', code: 'malformed' });
    await expect(run.send('x'.repeat(64_000))).rejects.toMatchObject({ code: 'too_large' });
    await expect(run.emit('paid', { cents: 1n })).rejects.toMatchObject({ code: 'malformed' });
    for (const id of 'ab') expect(await run.emit('other', 'x'.repeat(60_000), { id })).toBe('accepted');
    await expect(run.emit('other', 'x'.repeat(60_000))).rejects.toMatchObject({ code: 'backlog' });

    await run.emit('paid', { cents: 'nine' });
    for (let sent = 0; sent < 2; sent++) expect(await run.emit('paid', { cents: 9 }, { id: 'e' })).toBe('accepted');
    await until(async () => (await run.waits())[0]?.callId.startsWith('2'));
    expect(await Promise.all([1, 2].map(() => run.send('Enough.', { id: 'm' })))).toEqual(['accepted', 'accepted']);
    await run.result();

    const last = model.seen.requests.at(-1);
    expect(toolResults(last)).toEqual([expect.stringContaining('"cents":9'), expect.stringContaining('a message')]);
    expect(heard(last)).toEqual(['Go.', 'Enough.']);
    expect(await run.send('Enough.', { id: 'm' })).toBe('accepted');
    expect(await run.emit('paid', { cents: 9 }, { id: 'e' })).toBe('accepted');
    await expect(run.send('More.', { id: 'e' })).rejects.toMatchObject({ code: 'ended' });
    await expect(run.emit('other', 1, { id: 'e' })).rejects.toMatchObject({ code: 'ended' });
    await expect(h.client.get('absent').send('Hello.')).rejects.toMatchObject({ name: 'RunNotFoundError' });
  });

  test('with no worker, messages and the approvals of two people are queued, and all count', async () => {
    const pay = gated(() => ({ approvers: 2 }));
    const agent = h.agent({ model: h.model((request, index) => (index ? echo(request) : ask('pay'))), tools: [pay] });
    const [{ client, work }, thread] = [alone(agent), randomUUID()];
    const run = await client.start(agent.name, 'One.', { thread: randomUUID() });
    const [{ id }] = await work(() => pending(run));
    const other = await client.start(agent.name, 'a', { thread });
    const [steered, ...verdicts] = await Promise.all([
      client.start(agent.name, 'b', { thread, whenBusy: 'steer' }),
      other.emit('paid'),
      ...['ann', 'bob'].map((by) => run.decide(id, { type: 'approve', by })),
    ]);
    expect([steered.id, ...verdicts]).toEqual([other.id, 'queued', 'queued', 'queued']);
    const [, { output }] = await work(() => Promise.all([run.result(), other.result()]));
    expect({ output, payments: pay.calls.length }).toEqual({ output: 'a b', payments: 1 });
  });

  test('a decision that is queued behind one which `authorize` may refuse is not reported as lost', async () => {
    const pay = gated();
    const authorize = ({ by }) => by === 'lead';
    const agent = h.agent({ model: h.model([ask('pay'), text('Done.')]), tools: [pay], authorize });
    const { client, work } = alone(agent);
    const run = await client.start(agent.name, 'Go.');
    const [{ id }] = await work(() => pending(run));
    await client.temporal.workflow.getHandle(run.id).signal('decide', { approvalId: id, type: 'reject', by: 'intern' });
    expect(await run.decide(id, { type: 'approve', by: 'lead' })).toBe('queued');
    await work(() => run.result());
    expect(pay.calls).toHaveLength(1);
  });

  test("a message to a run answers its sub-agent's question", async () => {
    const inner = h.model([ask('ask_user', { question: 'Which order?' }), text('Found.')]);
    const helper = h.agent({ model: inner, tools: [askUser()] });
    const tool = agentTool(helper, { name: 'help', description: 'Helps.' });
    const run = await h.start(
      h.agent({ model: h.model([ask('help', { task: 'Look.' }), text('Done.')]), tools: [tool] }),
    );
    expect(await waiting(run)).toMatchObject({ type: 'question', question: 'Which order?', agent: helper.name });
    await run.send('42');
    expect((await run.result()).output).toBe('Done.');
    expect(toolResults(inner.seen.requests[1])).toEqual(['42']);
  });
});

test('the first of two approvers is told that it counted, and large arguments show who has approved', async () => {
  const model = h.model([ask('pay', { note: 'x'.repeat(5_000) }), text('Done.')]);
  const run = await h.start(h.agent({ model, tools: [gated(() => ({ approvers: 2 }))] }));
  const [{ id }] = await pending(run);
  expect(await run.decide(id, { type: 'approve', by: 'ann' })).toBe('applied');
  expect(await run.approvals()).toMatchObject([{ id, approvers: 2, approvedBy: ['ann'] }]);
  await expect(run.decide(id, { type: 'approve', by: 'Ann' })).rejects.toMatchObject({ code: 'already_approved' });
  await run.decide(id, { type: 'approve', by: 'bob' });
  await run.result();
});

describe('start', () => {
  test('messages that steer while runs end are each heard once, in order', async () => {
    const model = h.model(echo);
    const [thread, agent] = [randomUUID(), h.agent({ model })];
    const inputs = [...'abcdefg'];
    let run;
    for (const [index, input] of inputs.entries()) {
      const requests = model.seen.requests.length;
      run = await h.start(agent, input, { thread, whenBusy: 'steer' });
      if (index % 3) await until(() => model.seen.requests.length > requests);
    }
    expect((await run.result()).output).toBe(inputs.join(' '));
    expect(await contents(thread, 'user')).toEqual(inputs);
  });

  test('a run that is past its last step refuses a message, and steering starts the next', async () => {
    let release;
    const onEnd = jest.fn(() => release ?? new Promise((resolve) => (release = resolve)));
    const [thread, agent] = [randomUUID(), h.agent({ model: h.model(echo), onEnd })];
    const first = await h.start(agent, 'a', { thread });
    await until(() => release);
    await expect(first.send('lost')).rejects.toMatchObject({ code: 'ended' });
    const second = await h.start(agent, 'b', { thread, whenBusy: 'steer' });
    release();
    expect((await second.result()).output).toBe('a b');
  });

  test('a request that steers twice with one id is one message', async () => {
    const model = h.model((request, index) => (index ? echo(request) : ask('pay')));
    const [thread, agent, id] = [randomUUID(), h.agent({ model, tools: [gated()] }), randomUUID()];
    const steer = (input, id) => h.start(agent, input, { thread, whenBusy: 'steer', id });
    const run = await steer('a', id);
    await pending(run);
    await expect(steer('a', id)).rejects.toMatchObject({ name: 'RunExistsError' });
    await steer('b', `${id}-b`);
    await run.result();
    expect((await steer('b', `${id}-b`)).id).toBe(run.id);
    expect(await contents(thread, 'user')).toEqual(['a', 'b']);
  });

  test('interrupt cancels the open runs with no undo, and their inputs stay in the thread', async () => {
    const undo = jest.fn();
    const book = spyTool('book', 'write', () => 'booked', { undo });
    const model = h.model((request, index) => [ask('book'), ask('pay')][index] ?? echo(request));
    const [thread, agent] = [randomUUID(), h.agent({ model, tools: [book, gated()] })];
    const first = await h.start(agent, 'a', { thread });
    await pending(first);
    const second = await h.start(agent, 'b', { thread });
    const third = await h.start(agent, 'c', { thread, whenBusy: 'interrupt' });
    expect((await third.result()).output).toBe('a b c');
    for (const run of [first, second]) await expect(run.result()).rejects.toMatchObject({ code: 'cancelled' });
    expect(undo).not.toHaveBeenCalled();
  });

  test('a delayed run lists as waiting and holds up nobody, until a message wakes it', async () => {
    const [thread, agent] = [randomUUID(), h.agent({ model: h.model(echo) })];
    const later = await h.start(agent, 'later', { thread, delay: '3d' });
    expect((await later.describe()).state).toBe('waiting');
    expect((await h.run(agent, 'now', { thread, whenBusy: 'steer' })).output).toBe('now');
    expect(await waiting(later)).toMatchObject({ type: 'delay' });
    await later.send('wake');
    expect((await later.result()).output).toBe('now later wake');
    expect((await h.run(agent, 'soon', { delay: 50 })).output).toBe('soon');
  });

  test.each([{ whenBusy: 'steer' }, { whenBusy: 'interrupt', thread: 't', delay: '1h' }, { whenBusy: 'skip' }])(
    'refuses %j',
    (options) => expect(h.client.start('any', 'Go.', options)).rejects.toThrow(/whenBusy/),
  );
});

describe('a thread', () => {
  test('refuses messages that it has no room for, until it is deleted', async () => {
    const thread = h.client.thread(randomUUID());
    const append = (letter) => thread.append([{ role: 'user', content: letter.repeat(700_000) }]);
    await append('a');
    await append('b');
    await expect(append('c')).rejects.toThrow(/Nothing was appended.*limit of 1500000.*HOLDFAST_BLOB_STORE/);
    expect((await thread.messages()).map(({ content }) => content[0])).toEqual(['a', 'b']);
    await h.client.deleteThread(thread.id);
    await append('c');
  });

  test('takes an old chat, and what is appended during a run follows that run', async () => {
    const model = h.model([ask('pay'), text('Paid.')]);
    const [id, agent] = [randomUUID(), h.agent({ model, tools: [gated()] })];
    const thread = h.client.thread(id);
    expect(await thread.messages()).toEqual([]);
    await expect(thread.append([{ role: 'tool', content: 'x' }])).rejects.toThrow(/role/);
    await expect(thread.append([{ role: 'user', content: 'x'.repeat(1e6) }])).rejects.toThrow(/over the limit/);
    await thread.append([{ role: 'user', content: 'Old.' }]);
    const run = await h.start(agent, 'Pay.', { thread: id });
    const [approval] = await pending(run);
    await thread.append([{ role: 'assistant', content: 'A person here.' }]);
    expect(await contents(id)).toEqual(['Old.', 'A person here.']);
    await run.decide(approval.id, { type: 'approve' });
    await run.result();
    expect(await thread.messages()).toEqual([
      { role: 'user', content: 'Old.' },
      { role: 'user', content: 'Pay.' },
      { role: 'assistant', content: '', calls: [{ name: 'pay', args: {} }] },
      { role: 'tool', content: 'paid' },
      { role: 'assistant', content: 'Paid.' },
      { role: 'assistant', content: 'A person here.' },
    ]);
  });

  test('is not deleted while runs are open, and can take all their histories with it', async () => {
    const helper = h.agent({ model: h.model([text('Found.')]) });
    const tools = [agentTool(helper, { name: 'help', description: 'Helps.' }), gated()];
    const model = h.model([text('Hi.'), text('Hi.'), ask('help', { task: 'Look.' }), text('Done.'), ask('pay')]);
    const [thread, agent] = [randomUUID(), h.agent({ model, tools })];
    const stranger = await h.run(agent, 'Another thread.', { thread: randomUUID() });
    const forgotten = await h.run(agent, 'Before a deletion.', { thread });
    await h.client.deleteThread(thread);
    const done = await h.start(agent, 'One.', { thread });
    await done.result();
    const subAgent = (await eventsOf(done, 'start'))[1].runId;
    const open = await h.start(agent, 'Two.', { thread });
    const delayed = await h.start(agent, 'Three.', { thread, delay: '3d' });
    await pending(open);
    await until(async () => (await h.client.deleteThread(thread).catch((error) => error)).runIds.length === 2);
    await expect(h.client.deleteThread(thread, { runs: true })).rejects.toMatchObject({
      name: 'ThreadBusyError',
      runIds: [open.id, delayed.id],
    });

    expect(await h.client.deleteThread(thread, { cancel: true, runs: true })).toBe(true);
    expect(await contents(thread)).toEqual([]);
    for (const id of [forgotten.runId, done.id, subAgent, open.id, delayed.id]) await until(() => isGone(id));
    expect(await isGone(stranger.runId)).toBe(false);
  });
});

test('an onEnd that fails holds up no result, and is called until it works', async () => {
  const onEnd = jest.fn().mockRejectedValueOnce(new Error('Down.')).mockRejectedValueOnce(new Error('Down.'));
  const run = await h.start(h.agent({ model: h.model([text('Done.')]), onEnd }));
  const result = await run.result();
  await h.client.temporal.workflow.getHandle(`holdfast-end/${(await run.describe()).executionId}`).result();
  expect(onEnd.mock.calls.map(([ending]) => ending)).toEqual([result, result, result]);
});
