// A message that steers a run which is ending.
import { randomUUID } from 'node:crypto';
import { AgentClient } from '../../src/client';
import { createWorker } from '../../src/worker';
import { eventsOf, spyTool, until, useHarness } from '../support/harness';
import { ask, failure, text } from '../support/model-server';

const h = useHarness();
const heard = ({ messages }) => messages.flatMap(({ role, content }) => (role === 'user' ? content : []));
const echo = (request) => text(heard(request).join(' '));
const never = () => new Promise(() => {});
const said = async (thread) =>
  (await h.client.thread(thread).messages()).flatMap(({ role, content }) => (role === 'user' ? content : []));
const forwardedTo = async (run) => (await eventsOf(run, 'message_forwarded')).map(({ to }) => to);

/** A promise that the test resolves, and whether anything waits for it yet. */
function gate() {
  let open;
  const promise = new Promise((resolve) => (open = resolve));
  const it = { isReached: false, open, pass: () => ((it.isReached = true), promise) };
  return it;
}

/** A run of "a" whose first call waits at a gate. */
async function held(options, later = echo) {
  const [thread, door] = [randomUUID(), gate()];
  const model = h.model((request, index) => (index === 0 ? ask('look') : later(request, index)));
  const agent = h.agent({ model, tools: [spyTool('look', 'read', () => door.pass().then(() => 'seen'))] });
  const first = await h.start(agent, 'a', { thread, ...options });
  await until(() => door.isReached);
  const steer = (input, more?) => h.start(agent, input, { thread, whenBusy: 'steer', ...more });
  return { thread, door, model, agent, first, steer };
}

test.each([
  ['stops at a limit', { limits: { modelCalls: 1 }, onLimit: 'stop' }, echo],
  ['fails at a limit', { limits: { modelCalls: 1 }, onLimit: 'fail' }, echo],
  ['gets no reply', {}, (request, index) => (index === 1 ? failure(400) : echo(request))],
])('accepted messages go to one next run when the run %s', async (_, options, later) => {
  const { thread, door, first, steer } = await held(options, later);
  const id = randomUUID();
  expect((await steer('b')).id).toBe(first.id);
  expect((await steer('c', { id, labels: { from: 'c' } })).id).toBe(first.id);
  door.open();
  await first.result().catch(() => {});

  expect(await forwardedTo(first)).toEqual([id]);
  expect((await h.client.get(id).result()).output).toBe('a b c');
  expect((await h.client.get(id).describe()).labels).toEqual({ from: 'c' });
  expect(await said(thread)).toEqual(['a', 'b', 'c']);
  await expect(first.retry({ limits: { modelCalls: 9 } })).rejects.toMatchObject({ code: 'thread_moved_on' });
});

test('a message that the last answer has read starts no run', async () => {
  const { thread, door, first, steer } = await held({ limits: { modelCalls: 2 } });
  await steer('b');
  door.open();
  expect(await first.result()).toMatchObject({ status: 'stopped', output: expect.stringContaining('a b') });
  expect(await h.client.thread(thread).runs()).toHaveLength(1);
});

test('a cancel stops the messages that came before it, and they stay in the thread', async () => {
  const { thread, first, steer } = await held({});
  await steer('b');
  await first.cancel();
  const next = await steer('c');
  expect((await next.result()).output).toBe('a b c');
  expect(await h.client.thread(thread).runs()).toHaveLength(2);
});

test('a message during the last answer steers the run that waits behind it', async () => {
  const last = gate();
  const later = (request, index) => (index === 1 ? last.pass().then(() => text('So far.')) : echo(request));
  const { thread, door, agent, first, steer } = await held({ limits: { modelCalls: 2 } }, later);
  const second = await h.start(agent, 'b', { thread });
  door.open();
  await until(() => last.isReached);
  await steer('c');
  await until(async () => (await forwardedTo(first))[0] === second.id);
  last.open();
  expect((await second.result()).output).toBe('a b c');
  expect(await h.client.thread(thread).runs()).toHaveLength(2);
});

test('messages that were queued with no worker are heard once and in order, after their sender has gone', async () => {
  const [thread, taskQueue, id] = [randomUUID(), randomUUID(), randomUUID()];
  const last = gate();
  const model = h.model((request, index) => {
    if (heard(request).includes('b')) return echo(request);
    return [() => ask('look'), never][index]?.() ?? last.pass().then(() => text('So far.'));
  });
  const agent = h.agent({ model, tools: [spyTool('look', 'read', () => 'seen')] });
  const settings = { address: h.address, taskQueue, agents: [agent], logLevel: 'ERROR', drainTime: 100 };
  const work = async (job) => (await createWorker(settings)).runUntil(job);
  const sender = new AgentClient(h.client.temporal, { taskQueue });
  const first = h.client.get((await sender.start(agent.name, 'a', { thread, limits: { modelCalls: 2 } })).id);
  await work(() => until(() => model.seen.requests.length === 2));

  for (const [input, options] of [['b', { id }], ['b', { id }], ['c']])
    expect((await sender.start(agent.name, input, { thread, whenBusy: 'steer', ...options })).id).toBe(first.id);
  await sender.close();
  await work(async () => {
    await until(async () => (await forwardedTo(first)).length === 3);
    last.open();
    expect((await h.client.get(id).result()).output).toBe('a b c');
    expect(await said(thread)).toEqual(['a', 'b', 'c']);
  });
  expect(await forwardedTo(first)).toEqual([id, id, id]);
});
