import { randomUUID } from 'node:crypto';
import { agentTool, ToolError } from '../../src';
import { failedSince } from '../../src/client/failed-runs';
import { Server } from '../../src/client/transport/server';
import { eventsOf, pending, spyTool, until, useHarness } from '../support/harness';
import { ask, asks, failure, text } from '../support/model-server';

const h = useHarness();
const endOf = (run) => run.result().catch((error) => error);
const statusesOf = async (run) => (await run.sideEffects()).map(({ args, status }) => `${args.cents} ${status}`);
const lastRequest = (model) => JSON.stringify(model.seen.requests.at(-1).messages);

/** A tool that pays, with what it has paid and taken back. */
function payments({ run = () => 'receipt', undo = () => {}, ...options } = {}) {
  const [paid, undone, keys] = [[], [], []];
  const pay = (args, call) => (paid.push(args.cents), keys.push(call.idempotencyKey), run(args));
  const tool = spyTool(`pay_${randomUUID().slice(0, 8)}`, 'write', pay, {
    undo: async (args, { result }) => (await undo(args), void undone.push(`${args.cents} ${result}`)),
    ...options,
  });
  return { tool, paid, undone, keys, call: (cents) => ask(tool.name, { cents }) };
}

async function ended(script, tools, definition, options) {
  const model = h.model(script);
  const run = await h.start(h.agent({ model, tools, ...definition }), 'Go.', options);
  return { run, model, ending: await endOf(run) };
}

test('a failed run reverses nothing, and is undone later, newest first and once however many ask', async () => {
  const { tool, call, undone } = payments();
  const { run, ending } = await ended([call(1), call(2), failure(400)], [tool]);
  expect([ending.code, ending.undo, undone]).toEqual(['model_failed', undefined, []]);
  expect(await statusesOf(run)).toEqual(['1 done', '2 done']);

  const reports = await Promise.all([1, 2, 3].map(() => run.undo({ by: 'lead' })));
  expect(reports.map(({ notUndone, unknown }) => [...notUndone, ...unknown])).toEqual([[], [], []]);
  expect(await run.undo()).toEqual({ undone: [], notUndone: [], unknown: [] });
  expect(undone).toEqual(['2 receipt', '1 receipt']);
  expect(await statusesOf(run)).toEqual([]);
  expect(await eventsOf(run, 'undo_requested')).toMatchObject([{ by: 'lead' }]);
  expect(await endOf(run)).toMatchObject({ code: 'model_failed', undo: { undone: { length: 2 } } });
});

test('a completed run keeps its answer and calls onEnd once, and its thread is told', async () => {
  const { tool, call } = payments();
  const [thread, onEnd] = [randomUUID(), jest.fn()];
  const { run } = await ended([call(7), text('Paid.')], [tool], { onEnd }, { thread });
  await run.undo();
  expect(await run.result()).toMatchObject({ status: 'completed', output: 'Paid.', usage: { toolCalls: 1 } });
  expect(await run.describe()).toMatchObject({ state: 'completed' });
  expect(onEnd).toHaveBeenCalledTimes(1);
  const { model } = await ended([text('I see.')], [tool], {}, { thread });
  expect(lastRequest(model)).toMatch(/Paid\..*⟦Holdfast⟧ .*these actions were undone.*cents.{1,4}7/);
  const notices = (await h.client.thread(thread).messages()).filter(({ notice }) => notice);
  expect(notices).toEqual([{ role: 'user', content: expect.stringContaining('were undone'), notice: true }]);
});

test('an undo frees the key and the quota, so that another run does the action anew', async () => {
  const quota = { by: () => 'shop', amount: ({ cents }) => cents, max: 10, per: '1h' };
  const { tool, call, paid, keys } = payments({ key: () => 'order', keyScope: 'global', quota });
  const { run } = await ended([call(8), text('Paid.')], [tool]);
  await run.undo();
  await ended([call(9), text('Paid.')], [tool]);
  expect([paid, new Set(keys).size]).toEqual([[8, 9], 2]);
});

test.each([
  ['later', {}],
  ['as the run fails', { onFailure: 'undo' }],
])('an action that another run was told is done needs a person to be undone %s', async (_, definition) => {
  const { tool, call, undone } = payments({ key: () => 'order', keyScope: 'global' });
  const wait = spyTool('wait', 'read', () => 'ok', { needsApproval: true });
  const model = h.model([call(8), ask('wait', {}), failure(400)]);
  const first = await h.start(h.agent({ model, tools: [tool, wait], ...definition }));
  const [approval] = await pending(first);
  const second = await ended([call(8), text('It was paid.')], [tool]);
  await first.decide(approval.id, { type: 'approve' });
  await endOf(first);

  expect(await first.undo()).toMatchObject({ undone: [], notUndone: [{ reliedOnBy: [second.run.id] }] });
  expect(undone).toEqual([]);
  expect(await first.undo({ evenIfReliedOn: true })).toMatchObject({ undone: { length: 1 }, notUndone: [] });
  expect(undone).toHaveLength(1);
});

test('a run whose repeat a person rejected relies on the earlier action too', async () => {
  const { tool, call, undone } = payments({ key: () => randomKey });
  const randomKey = randomUUID();
  const { run: first } = await ended([call(8), text('Paid.')], [tool]);
  const second = await h.start(h.agent({ model: h.model([call(8), text('It was paid.')]), tools: [tool] }));
  const [approval] = await pending(second);
  await second.decide(approval.id, { type: 'reject' });
  await second.result();
  expect(await first.undo()).toMatchObject({ undone: [], notUndone: [{ reliedOnBy: [second.id] }] });
  expect(undone).toEqual([]);
});

test('an undone run keeps the time of its end, is not among the failed, and can be retried on its thread', async () => {
  const { tool, call } = payments();
  const [thread, since] = [randomUUID(), new Date()];
  const { run } = await ended([call(1), failure(400), text('I see.')], [tool], {}, { thread, labels: { tenant: 'a' } });
  const isListed = async () =>
    (await failedSince(new Server(h.client.temporal), h.client.taskQueue, since)).some(({ id }) => id === run.id);
  await until(isListed);
  const { endedAt } = await run.describe();
  await run.undo();
  expect(await run.describe()).toMatchObject({ state: 'failed', endedAt });
  await until(async () => !(await isListed()));

  await run.retry();
  expect(await run.result()).toMatchObject({ output: 'I see.' });
  const messages = await h.client.thread(thread).messages();
  expect(messages.filter(({ content }) => content?.includes('were undone'))).toHaveLength(1);
});

test('an undo that never began can be tried again, and one that was refused or is unknown cannot', async () => {
  const tries = [];
  function undo({ cents }) {
    const isFirst = !tries.includes(cents);
    tries.push(cents);
    if (cents === 1 && isFirst) throw Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' });
    if (cents === 2) throw new ToolError('failed', 'It has been paid out.');
    if (cents === 3) throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
  }
  const { tool, undone } = payments({ undo });
  const { run } = await ended([asks(...[1, 2, 3].map((cents) => [tool.name, { cents }])), text('Paid.')], [tool]);
  expect(await run.undo()).toMatchObject({ undone: [], notUndone: { length: 2 }, unknown: { length: 1 } });
  expect(await run.undo()).toMatchObject({ undone: { length: 1 }, notUndone: { length: 1 }, unknown: { length: 1 } });
  expect([tries, undone]).toEqual([[3, 2, 1, 1], ['1 receipt']]);
  expect(await statusesOf(run)).toEqual(['2 done', '3 unknown']);

  const outcome = await until(async () => (await h.client.unknownOutcomes()).find(({ runId }) => runId === run.id));
  await h.client.settle(outcome, { type: 'not_happened' });
  expect(await statusesOf(run)).toEqual(['2 done']);
});

test('an unknown outcome that is settled as done is listed so, and can be undone', async () => {
  const run502 = () => Promise.reject(Object.assign(new Error('Bad gateway'), { status: 502 }));
  const { tool, call, undone } = payments({ run: run502 });
  const thread = randomUUID();
  const { run } = await ended([call(5), text('Unknown.')], [tool], {}, { thread });
  expect(await run.undo()).toMatchObject({ undone: [], unknown: { length: 1 } });
  const outcome = await until(async () => (await h.client.unknownOutcomes()).find(({ runId }) => runId === run.id));
  await h.client.settle(outcome, { type: 'happened', result: 'found' });
  expect(await statusesOf(run)).toEqual(['5 done']);
  await run.undo();
  expect([undone, await statusesOf(run)]).toEqual([['5 found'], []]);
  const { model } = await ended([text('I see.')], [tool], {}, { thread });
  expect(lastRequest(model)).toContain('were undone');
  expect(lastRequest(model)).not.toContain('found');
});

test('a retry after an undo knows of it, and a cancel with undo does not reverse the action again', async () => {
  const { tool, call, undone } = payments();
  const wait = spyTool('wait', 'read', () => 'ok', { needsApproval: true });
  const { run, model } = await ended([call(1), failure(400), ask('wait', {})], [tool, wait]);
  await run.undo();
  await run.retry();
  await pending(run);
  await expect(run.undo()).rejects.toMatchObject({ name: 'UndoError', code: 'open' });
  await run.cancel({ undo: true });
  expect(await endOf(run)).toMatchObject({ code: 'cancelled', undo: { undone: [] } });
  expect(undone).toHaveLength(1);
  expect(lastRequest(model)).toMatch(/were undone/);
});

test.each([
  [undefined, undefined, []],
  ['undo', undefined, ['1 receipt']],
  ['undo', 'keep', []],
])('with a caller that says %s, a failed sub-agent that says %s undoes %j', async (ofCaller, own, expected) => {
  const { tool, call, undone } = payments();
  const payer = h.agent({ model: h.model([call(1), failure(400)]), tools: [tool], onFailure: own });
  const tools = [agentTool(payer, { name: 'payer', description: 'Pays.' })];
  const { run } = await ended([ask('payer', { task: 'Pay.' }), text('It failed.')], tools, { onFailure: ofCaller });
  expect(undone).toEqual(expected);
  await expect(h.client.get(`${run.id}/1.1`).undo()).rejects.toMatchObject({ code: 'sub_agent' });
  await run.undo();
  expect([undone, await statusesOf(run)]).toEqual([['1 receipt'], []]);
});

test('a terminated run is undone, cannot be retried afterwards, and its thread keeps what it said', async () => {
  const { tool, call, undone } = payments();
  const wait = spyTool('wait', 'read', () => 'ok', { needsApproval: true });
  const thread = randomUUID();
  const agent = h.agent({ model: h.model([call(1), ask('wait', {})]), tools: [tool, wait] });
  const run = await h.start(agent, 'The word is walnut.', { thread });
  await pending(run);
  await h.client.temporal.workflow.getHandle(run.id).terminate();
  expect(await run.undo()).toMatchObject({ undone: { length: 1 } });
  expect(undone).toHaveLength(1);
  await expect(run.retry()).rejects.toMatchObject({ code: 'terminated' });
  const { model } = await ended([text('I see.')], [tool], {}, { thread });
  expect(lastRequest(model)).toMatch(/walnut.*were undone/);
});

test('a cancel with undo that comes too late says that nothing was undone', async () => {
  const { tool, call, undone } = payments();
  let release;
  const onEnd = () => new Promise((resolve) => (release = resolve));
  const run = await h.start(h.agent({ model: h.model([call(1), text('Paid.')]), tools: [tool], onEnd }));
  await until(() => release);
  await run.cancel({ undo: true });
  release();
  const notUndone = [{ cause: expect.stringContaining('too late') }];
  expect(await run.result()).toMatchObject({ status: 'completed', undo: { undone: [], notUndone } });
  await expect(run.cancel({ undo: true })).rejects.toMatchObject({ name: 'UndoError', code: 'ended' });
  expect(undone).toEqual([]);
});
