// A thread belongs to the tenant that began it.
import { randomUUID } from 'node:crypto';
import { chatThread } from '../../../src/http';
import { emptyMemory, LABELS_KEY, SIGNALS, WORKFLOWS } from '../../../src/protocol';
import { eventsOf, pending, spyTool, until, useHarness } from '../../support/harness';
import { refused, serve } from '../../support/http';
import { ask, text } from '../../support/model-server';

const h = useHarness();
const [a, b] = [{ tenant: 'acme' }, { tenant: 'globex' }];
const heard = ({ messages }) => messages.flatMap(({ role, content }) => (role === 'user' ? content : []));
const hello = [{ role: 'user', content: 'Appended.' }];
const refusal = { name: 'ThreadLabelsError', mismatched: ['tenant'], message: expect.not.stringContaining('acme') };

function setUp() {
  const thread = randomUUID();
  const model = h.model((request) => (request.messages.at(-1).content === 'Pay.' ? ask('pay') : text('Done.')));
  const agent = h.agent({ model, tools: [spyTool('pay', 'write', () => 'paid', { needsApproval: true })] });
  const { workflow } = h.client.temporal;
  const handle = workflow.getHandle(`holdfast-thread/${thread}`);
  return {
    agent,
    thread,
    model,
    handle,
    run: (input, labels?, more?) => h.run(agent, input, { thread, labels, ...more }),
    start: (input, labels?, more?) => h.start(agent, input, { thread, labels, ...more }),
    said: async () => heard({ messages: await h.client.thread(thread).messages() }),
    memo: async () => (await handle.describe()).memo?.[LABELS_KEY],
    async renew() {
      const { runId } = await handle.describe();
      await handle.signal(SIGNALS.renew);
      await until(async () => (await handle.describe()).runId !== runId);
    },
    async withoutClient(input, labels?) {
      const id = randomUUID();
      const args = [{ agent: agent.name, input, thread, labels }];
      await workflow.start(WORKFLOWS.run, { workflowId: id, taskQueue: h.client.taskQueue, args });
      return h.client.get(id);
    },
    /** Starts a run as release 0.2.0 did, which told the thread no labels. */
    async asReleased(input, labels) {
      const id = randomUUID();
      const args = [{ agent: agent.name, input, thread, labels }];
      const signalArgs = [{ ...emptyMemory(), messages: undefined, conversation: { length: 0, bytes: 0, digest: '' } }];
      const options = { workflowId: id, taskQueue: h.client.taskQueue, args, signal: SIGNALS.turn, signalArgs };
      await workflow.signalWithStart(WORKFLOWS.run, options);
      await workflow.signalWithStart(WORKFLOWS.thread, {
        workflowId: handle.workflowId,
        taskQueue: h.client.taskQueue,
        args: [{ memory: emptyMemory(), queue: [], turnGivenTo: id }],
        signal: SIGNALS.join,
        signalArgs: [id],
      });
      return h.client.get(id);
    },
  };
}

test('another tenant, or a run with no labels, cannot queue, steer, interrupt or append', async () => {
  const { thread, start, said } = setUp();
  const first = await start('Pay.', a);
  const [approval] = await pending(first);
  for (const labels of [b, { user: 'u' }, undefined]) {
    for (const whenBusy of ['queue', 'steer', 'interrupt'])
      await expect(start('Hello.', labels, { whenBusy })).rejects.toMatchObject(refusal);
    await expect(h.client.thread(thread).append(hello, { labels })).rejects.toMatchObject(refusal);
  }
  await first.decide(approval.id, { type: 'approve' });
  await first.result();
  await h.client.thread(thread).append(hello, { labels: a });
  expect(await said()).toEqual(['Pay.', 'Appended.']);
});

test('the thread itself refuses a run and an append, also after it has continued as new', async () => {
  const { thread, model, handle, renew, run, withoutClient, said, memo } = setUp();
  await run('Walnut.', a);
  await renew();
  expect(await memo()).toEqual(a);

  const other = await withoutClient('Hello.', b);
  await expect(other.result()).rejects.toMatchObject({ code: 'thread_labels', message: refusal.message });
  await handle.signal(SIGNALS.append, { messages: hello, claim: { labels: b } });
  // What a run leaves that is cancelled before the thread has answered it.
  await handle.signal(SIGNALS.leave, { runId: other.id, said: hello, claim: { labels: b } });
  const last = await run('Again.', a);
  expect(model.seen.requests).toHaveLength(2);
  expect(await said()).toEqual(['Walnut.', 'Again.']);
  expect(heard(await h.client.get(last.runId).request(1))).toEqual(['Walnut.', 'Again.']);
  expect((await h.client.thread(thread).runs()).map(({ labels }) => labels)).toEqual([a, a]);
});

test('a thread that took its labels after its start keeps them in its memo when it continues as new', async () => {
  const { renew, run, start, memo } = setUp();
  await run('Anyone.');
  await run('Mine.', a);
  await renew();
  expect(await memo()).toEqual(a);
  await renew();
  await expect(start('Hello.', b)).rejects.toMatchObject(refusal);
});

test('of two first runs, one gets the thread', async () => {
  const { run, said, memo } = setUp();
  const ends = await Promise.allSettled([run('acme', a), run('globex', b)]);
  expect(ends.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
  expect(await said()).toEqual([(await memo()).tenant]);
});

test('a label may change with each turn only if it is named as varying', async () => {
  const { run, said, memo } = setUp();
  const varying = { varyingLabels: ['ticket'] };
  await run('One.', { ...a, ticket: '1' }, varying);
  await run('Two.', { ...a, ticket: '2' }, varying);
  await expect(run('Three.', { ...b, ticket: '2' }, varying)).rejects.toMatchObject(refusal);
  expect([await said(), await memo()]).toEqual([['One.', 'Two.'], a]);

  const strict = setUp();
  await strict.run('One.', { ...a, ticket: '1' });
  await expect(strict.run('Two.', { ...a, ticket: '2' })).rejects.toMatchObject({ mismatched: ['ticket'] });
  await strict.run('Two.', { ...a, ticket: '2' }, varying);
});

test('a delayed run, which joins its thread by itself, keeps its varying labels', async () => {
  const { run, said, memo } = setUp();
  const options = { varyingLabels: ['ticket'], delay: '10ms' };
  await run('One.', { ...a, ticket: '1' }, options);
  expect(await memo()).toEqual(a);
  await run('Two.', { ...a, ticket: '2' }, options);
  expect(await said()).toEqual(['One.', 'Two.']);
});

test('a run is steered and interrupted although it differs from its thread in a varying label', async () => {
  const { run, start } = setUp();
  const varying = (whenBusy?) => ({ varyingLabels: ['ticket'], whenBusy });
  await run('One.', { ...a, ticket: '1' });
  const open = await start('Pay.', { ...a, ticket: '2' }, varying());
  await pending(open);
  expect((await start('Three.', { ...a, ticket: '3' }, varying('steer'))).id).toBe(open.id);
  await open.result();
  const next = await start('Pay.', { ...a, ticket: '4' }, varying());
  await pending(next);
  await run('Five.', { ...a, ticket: '5' }, varying('interrupt'));
  await until(async () => (await next.describe()).state === 'cancelled');
});

test('a steering message that an ending run forwards starts a run with the labels of its sender', async () => {
  const { thread, start, said, memo } = setUp();
  const varying = { varyingLabels: ['ticket'] };
  const first = await start('Pay.', { ...a, ticket: '1' }, { ...varying, limits: { modelCalls: 1 }, onLimit: 'stop' });
  await pending(first);
  expect((await start('Next.', { ...a, ticket: '2' }, { ...varying, whenBusy: 'steer' })).id).toBe(first.id);
  await first.result();
  const { to } = (await eventsOf(first)).find(({ type }) => type === 'message_forwarded');
  expect(await h.client.get(to).result()).toMatchObject({ output: 'Done.' });
  const tickets = (await h.client.thread(thread).runs()).map(({ labels }) => labels.ticket);
  expect([tickets.sort(), await said(), await memo()]).toEqual([['1', '2'], ['Pay.', 'Next.'], a]);
});

test('over HTTP, a thread of other labels is a 409 that names neither the thread nor a value', async () => {
  const { agent } = setUp();
  const user = { id: randomUUID(), isLead: true, labels: a };
  const thread = chatThread(user, agent.name, 'walnut');
  await h.run(agent, 'Mine.', { thread, labels: { ...a, team: 'quince' } });
  const body = { agent: agent.name, input: 'Hello.', thread: `${agent.name}/walnut` };
  const answer = await serve(h.client)(user).post('/runs', body);
  expect(answer).toMatchObject(refused(409, 'thread_labels'));
  expect(JSON.stringify(answer.body)).not.toMatch(/walnut|quince|acme/);
});

test('a thread with no labels takes those of the first message that steers it', async () => {
  const { start, memo } = setUp();
  const first = await start('Pay.');
  await pending(first);
  expect((await start('Mine.', a, { whenBusy: 'steer' })).id).toBe(first.id);
  await until(memo);
  await expect(start('Hello.', b)).rejects.toMatchObject(refusal);
});

test.each(['steer', 'interrupt'])('a thread of release 0.2.0 belongs to its earlier run: %s', async (whenBusy) => {
  const { asReleased, run, said, memo } = setUp();
  const first = await asReleased('Pay.', a);
  const [approval] = await pending(first);
  expect(await memo()).toBeUndefined();
  await expect(run('Hello.', b, { whenBusy })).rejects.toMatchObject({ code: 'thread_labels' });
  await first.decide(approval.id, { type: 'approve' });
  await first.result();
  await run('Again.', a);
  expect([await said(), await memo()]).toEqual([['Pay.', 'Again.'], a]);
});
