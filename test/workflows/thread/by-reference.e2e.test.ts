// A run leaves its thread's conversation with the thread.
import { randomUUID } from 'node:crypto';
import { ToolError } from '../../../src';
import { createWorker } from '../../../src/worker';
import { eventsOf, historyBytes, pending, spyTool, useHarness } from '../../support/harness';
import { ask, completion, failure, text } from '../../support/model-server';

const h = useHarness();
const contents = ({ messages }) => messages.slice(1).map(({ content }) => content);
const long = (name, bytes = 2_000) => `${name} ${'x'.repeat(bytes)}`;

test("a thread's late turns store no more than its early ones, failed calls included", async () => {
  const thread = randomUUID();
  const find = spyTool('find', 'read', () => Promise.reject(new ToolError('not_found', long('Nothing.'))));
  const model = h.model(({ messages }) => (messages.at(-1).role === 'user' ? ask('find') : text(long('Sorry.'))));
  const agent = h.agent({ model, tools: [find] });
  const stored = [];
  for (let turn = 1; turn <= 16; turn++) {
    await h.run(agent, long(`Turn ${turn}.`), { thread, id: `${thread}-${turn}` });
    if (turn % 8 === 0) stored.push(await historyBytes(h.client, [thread, `holdfast-thread/${thread}`], turn + 1));
  }
  expect(stored[1] / stored[0]).toBeLessThan(2.05);

  const sent = contents(model.seen.requests.at(-1));
  expect(sent).toHaveLength(63);
  const { messages } = await h.client.get(`${thread}-16`).request(2);
  expect(messages.map(({ content }) => content)).toEqual(sent.map((content) => content ?? ''));
});

test('a request reads right after appended messages and a terminated run', async () => {
  const thread = randomUUID();
  const pay = spyTool('pay', 'write', undefined, { needsApproval: true });
  const model = h.model(({ messages }) => (messages.at(-1).content === 'Pay.' ? ask('pay') : text('Fine.')));
  const agent = h.agent({ model, tools: [pay] });
  await h.client.thread(thread).append([
    { role: 'user', content: 'Imported.' },
    { role: 'assistant', content: 'Yes.' },
  ]);
  const terminated = await h.start(agent, 'Pay.', { thread });
  await pending(terminated);
  await h.client.thread(thread).append([{ role: 'assistant', content: 'The desk.' }]);
  await h.client.temporal.workflow.getHandle(terminated.id).terminate();
  const last = await h.start(agent, 'Hello.', { thread });
  await last.result();
  await h.run(agent, 'Later.', { thread });

  expect((await last.request(1)).messages.map(({ content }) => content)).toEqual([
    'Imported.',
    'Yes.',
    'Pay.',
    '',
    expect.stringContaining('terminated'),
    'The desk.',
    'Hello.',
  ]);
});

test("a run that has to compact takes in its thread's messages, and later runs get what it leaves", async () => {
  const thread = randomUUID();
  const page = spyTool('page', 'read', () => long('Page.', 3_000));
  const script = ({ messages, tools }) =>
    !tools ? text('A summary.') : messages.at(-1).role === 'user' ? ask('page') : text('Read.');
  const model = h.model(script, { contextWindow: 3_000 });
  const agent = h.agent({ model, tools: [page] });
  const compacted = [];
  for (let turn = 1; turn <= 5; turn++) {
    const run = await h.start(agent, `Turn ${turn}.`, { thread });
    const { usage } = await run.result();
    compacted.push(...(await eventsOf(run, 'compacted')));
    const { messages } = await run.request(usage.modelCalls);
    const sent = contents(model.seen.requests.at(-1)).filter((content) => content !== '(paused)');
    expect(messages.map(({ content }) => content)).toEqual(sent.map((content) => content ?? ''));
  }
  expect(compacted).not.toEqual([]);
  expect(model.seen.faults).toEqual([]);
  const left = (await h.client.thread(thread).messages()).map(({ content }) => content);
  expect(left).toEqual(['Turn 5.', expect.stringContaining('A summary.'), '', long('Page.', 3_000), 'Read.']);
});

test('an earlier message that the provider refuses is removed too', async () => {
  const thread = randomUUID();
  const model = h.model([completion({ content: '' }, 'content_filter'), text('Fine.')]);
  const agent = h.agent({ model });
  await h.client.thread(thread).append([{ role: 'user', content: 'Something vile.' }]);
  await expect(h.run(agent, 'Well?', { thread })).rejects.toMatchObject({ code: 'content_filtered' });
  await h.run(agent, 'Hello.', { thread });
  expect(JSON.stringify(model.seen.requests[1].messages)).not.toContain('vile');
});

test('a retry on a thread sends each message once, and so does the run after it', async () => {
  const thread = randomUUID();
  const model = h.model([text('One.'), failure(400), text('Two.'), text('Three.')]);
  const agent = h.agent({ model });
  await h.run(agent, 'First.', { thread });
  const run = await h.start(agent, 'Second.', { thread });
  await expect(run.result()).rejects.toMatchObject({ code: 'model_failed' });
  await run.retry();
  await run.result();
  await h.run(agent, 'Third.', { thread });
  expect(contents(model.seen.requests.at(-1))).toEqual(['First.', 'One.', 'Second.', 'Two.', 'Third.']);
});

test('a new worker reads the earlier messages, and ends the run if the thread has lost them', async () => {
  const [taskQueue, thread] = [randomUUID(), randomUUID()];
  const model = h.model([text('One.'), ask('pay'), ask('pay', { again: true })]);
  const agents = h.agent({ model, tools: [spyTool('pay', 'write', undefined, { needsApproval: true })] });
  const onNewWorker = async (work) =>
    (await createWorker({ agents, address: h.address, taskQueue, logLevel: 'ERROR', drainTime: 100 })).runUntil(work);
  const { workflow } = h.client.temporal;
  await h.run(agents, 'First.', { thread });
  await workflow.start('agentRun', {
    workflowId: taskQueue,
    taskQueue,
    args: [{ agent: agents.name, input: 'Pay.', thread }],
  });
  const run = h.client.get(taskQueue);
  const [approval] = await onNewWorker(() => pending(run));
  expect(contents(model.seen.requests[1])).toEqual(['First.', 'One.', 'Pay.']);

  await workflow.getHandle(`holdfast-thread/${thread}`).terminate();
  await h.client.thread(thread).append([
    { role: 'user', content: 'Other.' },
    { role: 'assistant', content: 'Words.' },
  ]);
  const ending = onNewWorker(() => run.decide(approval.id, { type: 'reject' }).then(() => run.result()));
  await expect(ending).rejects.toMatchObject({ code: 'thread_moved_on' });
  expect(model.seen.requests).toHaveLength(2);
});
