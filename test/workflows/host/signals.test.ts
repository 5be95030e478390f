// Anyone who can reach Temporal can send any signal, with any payload.
import { randomUUID } from 'node:crypto';
import { defaultPayloadConverter } from '@temporalio/common';
import { agentTool } from '../../../src';
import { emptyMemory, NO_USAGE } from '../../../src/protocol';
import { pending, spyTool, until, useHarness } from '../../support/harness';
import { ask, text } from '../../support/model-server';

const h = useHarness();
const handleOf = (id) => h.client.temporal.workflow.getHandle(id);
const gated = () => spyTool('pay', 'write', () => 'paid', { needsApproval: true });
const said = ({ seen }) =>
  seen.requests.at(-1).messages.flatMap(({ role, content }) => (role === 'user' ? content : []));

const encoded = (encoding, data) => ({ metadata: { encoding: Buffer.from(encoding) }, data: Buffer.from(data) });
const json = (value) => [defaultPayloadConverter.toPayload(value)];
const BROKEN = encoded('json/plain', '{');
const JUNK = [
  [],
  [BROKEN],
  [encoded('unheard/of', '1')],
  [...json(1), ...json(2), BROKEN],
  ...[null, 5, [], {}, '\ud800'].map(json),
];

/** Sends each as a signal, and fails if the workflow cannot take them. */
async function send(workflowId, signalName, inputs) {
  const request = { namespace: 'default', workflowExecution: { workflowId }, signalName };
  for (const payloads of inputs)
    await h.client.temporal.workflowService.signalWorkflowExecution({ ...request, input: { payloads } });
  const events = await until(async () => {
    const { events } = await handleOf(workflowId).fetchHistory();
    const isIdle = !(await handleOf(workflowId).describe()).raw.pendingWorkflowTask;
    return (isIdle || events.some((each) => each.workflowTaskFailedEventAttributes)) && events;
  });
  expect(events.flatMap((each) => each.workflowTaskFailedEventAttributes?.failure?.message ?? [])).toEqual([]);
}

/** A run that has the turn and waits for an approval, and one that waits behind it. */
async function busyThread() {
  const [thread, model] = [randomUUID(), h.model([ask('pay'), text('Done.')])];
  const agent = h.agent({ model, tools: [gated()] });
  const first = await h.start(agent, 'One.', { thread });
  const [{ id }] = await pending(first);
  const second = await h.start(agent, 'Two.', { thread });
  async function expectBothToFinishInOrder() {
    expect(model.seen.requests).toHaveLength(1);
    await first.decide(id, { type: 'approve' });
    await second.result();
    expect(said(model)).toEqual(['One.', 'Two.']);
  }
  return { threadId: `holdfast-thread/${thread}`, first, second, expectBothToFinishInOrder };
}

test('malformed signals change nothing in a thread', async () => {
  const { threadId, first, expectBothToFinishInOrder } = await busyThread();
  const memory = { ...emptyMemory(), keep: 0 };
  const fields = [
    { memory: {} },
    { memory: 'text' },
    { memory: { ...memory, messages: [null] } },
    { memory: { ...memory, messages: [{ role: 'user', content: 'Hi.', files: [5] }] } },
    { memory: { ...memory, doubts: [null] } },
    { memory: { ...memory, usage: { ...NO_USAGE, tokens: 'many' } } },
    { said: 5 },
    { said: [{}] },
    { rules: 'new' },
  ];
  await send(threadId, 'leave', [
    ...fields.map((each) => json({ runId: first.id, ...each })),
    json({ runId: 'nobody', version: 99 }),
  ]);
  for (const name of ['leave', 'join', 'append', 'settled']) await send(threadId, name, JUNK);
  expect(await handleOf(threadId).query('thread')).toEqual(emptyMemory());
  await send(threadId, 'renew', [[BROKEN]]);
  await expectBothToFinishInOrder();
});

test('a malformed turn does not let a run jump the queue', async () => {
  const { second, expectBothToFinishInOrder } = await busyThread();
  const conversation = { length: 0, bytes: 0, digest: '' };
  const turns = [{ conversation }, { conversation, usage: NO_USAGE, doubts: [null] }];
  await send(second.id, 'turn', [...JUNK, ...turns.map(json)]);
  expect((await handleOf(second.id).query('status')).state).toBe('queued');
  await expectBothToFinishInOrder();
});

test('malformed signals change nothing in a run whose sub-agent is at work', async () => {
  const payer = h.agent({ model: h.model([ask('pay')]), tools: [gated()] });
  const model = h.model([ask(payer.name, { task: 'Pay.' }), text('Done.')]);
  const run = await h.start(h.agent({ model, tools: [agentTool(payer, { description: 'Pays.' })] }));
  const [{ runId }] = await pending(run);
  const firstExecution = (await handleOf(runId).describe()).runId;
  for (const name of ['handBack', 'keyChanged', 'settled', 'decide']) await send(run.id, name, JUNK);
  await send(run.id, 'handBack', [json({ ending: 1 }), json({ firstExecution, ending: { runId }, ledger: [null] })]);

  await handleOf(runId).terminate();
  await run.result();
  expect(model.seen.requests.at(-1).messages.at(-1).content).toContain('The agent failed (terminated).');
});

async function startShared(type, state) {
  const workflowId = randomUUID();
  return h.client.temporal.workflow.start(type, { workflowId, taskQueue: h.taskQueue, args: [state] });
}

test('malformed adjustments change nothing in a counter', async () => {
  const until = Date.now() + 600_000;
  const shares = [
    { amount: 3, until },
    { token: 'open', amount: 2, until },
  ];
  const counter = await startShared('agentCounter', { shares });
  const amounts = [undefined, 'all', -1].map((amount) => json({ token: 'open', amount }));
  await send(counter.workflowId, 'adjust', [...JUNK, ...amounts]);
  expect(await counter.query('shares')).toEqual({ shares });
  await counter.terminate();
});

test('malformed news change nothing in a key', async () => {
  const done = { token: 'paid', brief: '{}', result: 'receipt 7' };
  const lists = { doubts: [], waiting: [], watching: [] };
  const key = await startShared('agentKey', { action: 'a', ttlMs: 1e6, expiresAt: Date.now() + 1e6, done, ...lists });
  const news = [{ type: 'undoing' }, { type: 'undoing', hold: { token: 'paid' } }, { type: 'done' }];
  await send(key.workflowId, 'keyNews', [...JUNK, ...news.map(json)]);
  const question = { runId: 'run', execution: randomUUID(), ttlMs: 1e6, despite: [], deadline: Date.now() + 1e6 };
  expect(await key.executeUpdate('ask', { args: [question] })).toMatchObject({ type: 'done', result: 'receipt 7' });
  await key.terminate();
});
