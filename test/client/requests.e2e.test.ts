// What history says that a step asked is what the outermost middleware got.
import { randomUUID } from 'node:crypto';
import { agentTool, ToolError } from '../../src';
import { eventsOf, spyTool, until, useHarness } from '../support/harness';
import { ask, asks, failure, text } from '../support/model-server';

const h = useHarness();
const pages = (bytes, rest) => spyTool('page', 'read', ({ n }) => `Page ${n}. ${'x'.repeat(bytes)}`, rest);
const broken = spyTool('broken', 'read', ({ n }) => Promise.reject(new ToolError('not_found', `No ${n}.`)));

/** The requests that got a reply, by run. */
const asked = new Map();
const witness = {
  name: 'witness',
  async wrapModelCall({ runId, context, ...request }, next) {
    const before = JSON.parse(JSON.stringify(request));
    request.messages.forEach((message) => (message.content += ' changed'));
    const reply = await next({ ...request, runId, context, instructions: 'Changed.' });
    asked.set(runId, [...(asked.get(runId) ?? []), before]);
    return reply;
  },
};
const agent = (definition) => h.agent({ middleware: [witness], ...definition });

/** Checks every step, and returns the requests. */
async function expectRequests(id) {
  const expected = asked.get(id).map((request, index) => ({ step: index + 1, ...request }));
  for (const request of expected) expect(await h.client.get(id).request(request.step)).toEqual(request);
  return expected;
}

function working(replies) {
  const left = [...replies];
  return (request) => (request.tools ? (left.shift() ?? text('Done.')) : text('A summary.'));
}

async function timesInHistory(run, words) {
  const { events } = await h.client.temporal.workflow.getHandle(run.id).fetchHistory();
  const bytes = Buffer.concat(events.map((event) => event.constructor.encode(event).finish()));
  return bytes.toString().split(words).length - 1;
}

test('each step reads right through shrinking, summaries, failures, a fallback and a last answer', async () => {
  const replies = Array.from({ length: 30 }, (_, n) => asks(['page', { n }], ['broken', { n }]));
  const fallback = h.model(working([text(''), ...replies]), { contextWindow: 2_500 });
  const run = await h.start(
    agent({
      instructions: 'Read with care.',
      model: h.model([failure(401)], { contextWindow: 2_500 }),
      fallbacks: [fallback],
      tools: [pages(1_500, { description: 'Gives one page.' }), broken],
      limits: { modelCalls: 22 },
      onLimit: 'answer',
    }),
  );
  await run.result();

  const requests = await expectRequests(run.id);
  expect(new Set(requests.map(({ purpose }) => purpose))).toEqual(new Set([undefined, 'summary', 'last_answer']));
  expect((await eventsOf(run, 'compacted')).map(({ method }) => method)).toContain('shrink');
  expect(await timesInHistory(run, 'Read with care.')).toBe(1);
  expect(await timesInHistory(run, 'Gives one page.')).toBe(1);
  await expect(run.request(23)).rejects.toMatchObject({
    name: 'RequestNotFoundError',
    code: 'no_such_step',
    message: `Step 23 of run "${run.id}" does not exist. The last step is 22.`,
  });
});

test('instructions and wordings that change are stored again, and tools that stay are not', async () => {
  const tool = spyTool('broken', 'read', () => Promise.reject(new Error('No.')), { description: 'Never works.' });
  const shift = () => (tool.calls.length < 2 ? 'early' : 'late');
  const run = await h.start(
    agent({
      instructions: () => `Work the ${shift()} shift.`,
      wordFailure: ({ message }) => `${shift()}: ${message}`,
      model: h.model(working([1, 2, 3].map((n) => ask('broken', { n })))),
      tools: [tool],
    }),
  );
  await run.result();
  expect(await expectRequests(run.id)).toHaveLength(4);
  for (const words of ['early shift', 'late shift', 'Never works.']) expect(await timesInHistory(run, words)).toBe(1);
});

test('steps read right on both sides of continue-as-new, with results too large to send along', async () => {
  const bulk = Array.from({ length: 15 }, (_, step) =>
    asks(...[1, 2, 3, 4, 5, 6].map((n) => ['page', { n: step * 10 + n }])),
  );
  const run = await h.start(agent({ model: h.model(working(bulk)), tools: [pages(60_000)] }), 'Long. '.repeat(10_000));
  const { executionId } = await run.describe();
  await run.result();
  expect((await run.describe()).executionId).not.toBe(executionId);
  await expectRequests(run.id);
});

test('a run on a thread, its sub-agent and its retry each read right', async () => {
  const thread = randomUUID();
  await h.run(agent({ model: h.model([text('Long ago. '.repeat(5_000))]) }), 'First.', { thread });
  const clerk = agent({
    instructions: 'Look it up.',
    model: h.model([ask('page'), text('Found.')]),
    tools: [pages(400, { local: true })],
  });
  const model = h.model([ask('clerk', { task: 'Find it.' }), failure(400), ask('broken'), text('Done.')]);
  const tools = [agentTool(clerk, { name: 'clerk', description: 'Finds.' }), broken];
  const run = await h.start(agent({ model, tools }), 'Second.', { thread });
  await expect(run.result()).rejects.toMatchObject({ code: 'model_failed' });
  await expect(run.request(2)).rejects.toMatchObject({ code: 'no_reply' });

  await run.retry();
  await run.result();
  const requests = await expectRequests(run.id);
  expect(requests).toHaveLength(3);
  expect(requests[0].messages).toMatchObject([{ content: 'First.' }, { role: 'assistant' }, { content: 'Second.' }]);
  expect(await expectRequests(`${run.id}/1.1`)).toHaveLength(2);
});

test('a long input is in history once', async () => {
  const run = await h.start(agent({ model: h.model([text('Done.')]) }), `${'Long. '.repeat(100)}The end.`);
  await run.result();
  expect(await timesInHistory(run, 'The end.')).toBe(1);
  await expectRequests(run.id);
});

test('instructions too large to store do not keep a run from its answer', async () => {
  const run = await h.start(h.agent({ instructions: () => 'x'.repeat(2_200_000), model: h.model([text('Done.')]) }));
  expect((await run.result()).output).toBe('Done.');
  await expect(run.request(1)).rejects.toMatchObject({ code: 'too_large' });
});

test('a step whose instructions threw has no request, and a step is a whole number from 1', async () => {
  const run = await h.start(h.agent({ instructions: () => Promise.reject(new Error('No.')), model: h.model([]) }));
  await expect(run.result()).rejects.toMatchObject({ code: 'agent_code_failed' });
  await expect(run.request(1)).rejects.toMatchObject({ code: 'not_made' });
  for (const step of [0, 1.5, '1']) await expect(run.request(step)).rejects.toThrow('Invalid step');
});

test('a reader of events sees live text only as its filter lets it through', async () => {
  let response;
  const open = (opened) => (response = opened.writeHead(200, { 'content-type': 'text/event-stream' }));
  const write = (content, finish_reason) =>
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta: { content }, finish_reason }] })}\n\n`);
  const mask = (words) => words.replace(/\d{16}/g, '[card]');
  const hide = {
    name: 'hide',
    filterLiveText: (words) => mask(words.replace(/\d+$/, '')),
    wrapModelCall: (_, next) => next().then((reply) => ({ ...reply, text: mask(reply.text) })),
  };
  const run = await h.start(h.agent({ model: h.model([open], { stream: true }), middleware: [hide] }));
  void until(() => response).then(() => write('Card 42424242'));

  const live = [];
  for await (const event of run.events()) {
    if (event.type !== 'text') continue;
    live.push(event.text);
    if (live.length === 1) write('42424242, room 12');
    if (live.length === 2) write('', 'stop');
    if (live.length === 2) response.end('data: [DONE]\n\n');
  }
  expect(live).toEqual(['Card ', '[card], room ', '12']);
});
