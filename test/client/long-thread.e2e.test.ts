// A client reads a thread from its end.
import { randomBytes, randomUUID } from 'node:crypto';
import { AgentClient } from '../../src/client';
import { SIGNALS, threadWorkflowId } from '../../src/protocol';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';
import { startWire } from '../support/wire';

const h = useHarness();
let wire, client, thread;
beforeAll(async () => {
  wire = await startWire(h.address);
  client = await AgentClient.connect({ address: wire.address, taskQueue: h.taskQueue });
});
beforeEach(() => (thread = randomUUID()));
afterAll(async () => {
  await client.close();
  await wire.close();
});

const noise = (bytes) => randomBytes(bytes / 2).toString('hex');
const handle = () => h.client.temporal.workflow.getHandle(threadWorkflowId(thread));
const idle = () => until(async () => !(await handle().describe()).raw.pendingWorkflowTask);
const ids = async (options) => (await client.thread(thread).runs(options)).map(({ id }) => id);

/** It waits for an approval when it is told to pay, and otherwise answers. */
function clerk() {
  const model = h.model(({ messages }) => (messages.at(-1).content === 'Pay.' ? ask('pay') : text('Done.')));
  return h.agent({ model, tools: [spyTool('pay', 'write', undefined, { needsApproval: true })] });
}

async function renew() {
  const { runId } = await handle().describe();
  await handle().signal(SIGNALS.renew);
  await until(async () => (await handle().describe()).runId !== runId);
}

async function bytesOf(work) {
  await idle();
  wire.reset();
  await work();
  return wire.bytesRead;
}

test('a steer, an append and the latest run cost no more after many turns and appends', async () => {
  const agent = clerk();
  const append = () => client.thread(thread).append([{ role: 'user', content: noise(1_000) }]);
  async function costsAfter(turns) {
    for (let turn = 0; turn < turns; turn++) await h.run(agent, noise(1_000), { thread });
    const latest = await bytesOf(() => ids({ limit: 1 }));
    for (let turn = 0; turn < turns; turn++) await append();
    const appended = await bytesOf(append);
    let run;
    const options = { thread, id: randomUUID(), whenBusy: 'steer' };
    const steered = await bytesOf(async () => (run = await client.start(agent.name, 'Go.', options)));
    await run.result();
    return [latest, appended, steered];
  }
  const [early, late] = [await costsAfter(5), await costsAfter(20)];
  for (const [index, bytes] of late.entries()) expect(bytes).toBeLessThan(1.5 * early[index]);
});

test('pages give each run once, through a new execution, a terminated run and an undo of an old one', async () => {
  const agent = clerk();
  const started = [];
  async function start(input) {
    started.unshift(`${thread}-${started.length}`);
    return h.start(agent, input, { thread, id: started[0] });
  }
  const paid = await start('Pay.');
  await paid.decide((await pending(paid))[0].id, { type: 'approve' });
  await paid.result();
  const terminated = await start('Pay.');
  await pending(terminated);
  await h.client.temporal.workflow.getHandle(terminated.id).terminate();
  await (await start('Go.')).result();
  await paid.undo();

  await pending(await start('Pay.'));
  const queued = await start('Go.');
  await renew();
  const cancelled = await start('Go.');
  await cancelled.cancel();
  await cancelled.result().catch(() => {});
  await start('Go.');
  // A run that has waited for some time asks for its place again.
  await handle().signal(SIGNALS.join, queued.id, {});

  expect(await ids()).toEqual(started);
  expect(await ids({ open: true })).toEqual([started[0], started[2], started[3]]);
  for (const [index, before] of started.entries())
    expect(await ids({ limit: 2, before })).toEqual(started.slice(index + 1, index + 3));
  expect(await ids({ before: 'unknown' })).toEqual([]);
  await h.client.deleteThread(thread, { cancel: true });
});

test('a message that is sent again finds the run that took it, also in a new execution of the thread', async () => {
  const agent = clerk();
  const run = await h.start(agent, 'Pay.', { thread });
  await pending(run);
  const options = { thread, id: randomUUID(), whenBusy: 'steer' };
  await h.start(agent, 'Do not.', options);
  await run.result();
  await renew();
  expect((await h.start(agent, 'Do not.', options)).id).toBe(run.id);
  expect(await ids()).toEqual([run.id]);
});

test('an append counts what a run left and what waits behind an open run, to the byte', async () => {
  const agent = clerk();
  const append = (bytes) => client.thread(thread).append([{ role: 'user', content: 'x'.repeat(bytes) }]);
  await h.run(agent, 'Go.', { thread });
  await pending(await h.start(agent, 'Pay.', { thread }));
  await append(900_000);
  await idle();
  const { message } = await append(700_000).catch((error) => error);
  const room = 700_000 - (Number(/would have (\d+) bytes/.exec(message)[1]) - 1_500_000);
  await expect(append(room + 1)).rejects.toThrow('would have 1500001 bytes');
  await append(room);
  await h.client.deleteThread(thread, { cancel: true });
});
