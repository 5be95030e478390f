// What takes a server of its own, or the whole of a timeout.
import { randomUUID } from 'node:crypto';
import { NativeConnection, Worker } from '@temporalio/worker';
import { keyId, quotaId } from '../../src/agent/shared-ids';
import { sharedWorkerOptions } from '../../src/worker/shared-worker';
import { useCli } from '../support/cli';
import { spyTool, until, useHarness } from '../support/harness';
import { ask, text, toolResults } from '../support/model-server';

const h = useHarness();
const folder = useCli();
const paysOnce = (request) =>
  request.messages.at(-1).role === 'tool' ? text(toolResults(request).at(-1)) : ask('pay', { cents: 300 });
const handleOf = (id) => h.client.temporal.workflow.getHandle(id);

const AGENTS = `
import fs from 'node:fs';
import { defineAgent, defineTool, openai } from 'holdfast';
import { z } from 'zod';
const pay = defineTool({
  name: 'pay', description: 'Pays.', input: z.object({ cents: z.int() }),
  key: () => 'order-1', keyScope: 'global',
  quota: { by: () => 'ann', amount: ({ cents }) => cents, max: 1_000, per: '1d' },
  run() {
    fs.appendFileSync('paid', 'x');
    throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
  },
});
const budget = { by: () => 'acme', tokens: 1_000_000, per: 'month' };
export default defineAgent({ name: 'a', instructions: '', model: openai(process.env.MODEL), tools: [pay], budget });`;

test('a folder’s outcome is listed and settled from the command line, and the next run pays nothing', async () => {
  const home = folder({ 'agents.ts': AGENTS }, { OPENAI_BASE_URL: h.models.url, MODEL: h.models.add(paysOnce).name });
  expect((await home.run('run', 'Pay.', '--id', 'first')).stderr).toContain('holdfast outcomes');
  const { stdout } = await home.run('outcomes');
  expect(stdout).toMatch(/a called pay\s+Run first, \d+ \w+ ago[^]*"cents": 300[^]*socket hang up/);
  const [, id] = stdout.match(/holdfast settle (\S+) --not-happened/);
  expect((await home.run('quota', 'pay', 'ann')).stdout).toMatch(/300 +700 +1,000/);
  expect((await home.run('budget', 'acme')).stdout).toMatch(/tokens a month .* 1,000,000/);
  expect(await home.json('replay')).toEqual({ replayed: 4, failures: [] });

  expect(await home.run('settle', id)).toMatchObject({ code: 2 });
  expect(await home.run('reconcile', id)).toMatchObject({ code: 1, stdout: expect.stringContaining('still unknown') });
  expect(await home.run('settle', id, '--happened', 'receipt 7')).toMatchObject({ code: 0, stdout: 'Recorded.\n' });
  expect((await home.json('run', 'Pay.', '--id', 'second')).output).toContain('receipt 7');
  expect(await home.json('list')).toMatchObject([{ id: 'second' }, { id: 'first' }]);
  expect(home.read('paid')).toBe('x');
}, 240_000);

test('an outcome on a folder’s private task queue is settled there, and frees its key', async () => {
  const env = { OPENAI_BASE_URL: h.models.url, MODEL: h.models.add(paysOnce).name, TEMPORAL_ADDRESS: h.address };
  const home = folder({ 'agents.ts': AGENTS }, env);
  const { runId } = await home.json('run', 'Pay.');
  const { id, taskQueue } = await until(async () => (await home.json('outcomes')).find((each) => each.runId === runId));
  expect(taskQueue).toMatch(/^holdfast-folder-/);
  expect(await home.json('settle', id, '--not-happened', '--by', 'ops')).toEqual({
    id,
    type: 'not_happened',
    by: 'ops',
  });
  expect(await home.run('settle', id, '--happened', 'x')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('by "ops"'),
  });
  await home.run('run', 'Pay.');
  expect(home.read('paid')).toBe('xx');
}, 180_000);

test('a write waits while its key cannot be reached, and runs once it can', async () => {
  const [key, taskQueue] = [randomUUID(), randomUUID()];
  const pay = spyTool('pay', 'write', () => 'paid', { key: () => key, keyScope: 'global' });
  // The key's workflow is on a task queue that has no worker yet.
  await h.client.temporal.workflow.start('agentKey', { workflowId: keyId('pay', key), taskQueue });
  const run = await h.start(h.agent({ model: h.model(paysOnce), tools: [pay] }));
  expect(await until(async () => (await run.waits())[0])).toMatchObject({ type: 'shared' });
  expect(pay.calls).toEqual([]);

  const connection = await NativeConnection.connect({ address: h.address });
  const worker = await Worker.create({ ...sharedWorkerOptions({ connection }), taskQueue });
  expect(await worker.runUntil(() => run.result())).toMatchObject({ output: 'paid', unknownOutcomes: [] });
  await connection.close();
  expect(pay.calls).toHaveLength(1);
}, 180_000);

test('a key and a counter keep their state when they continue as new', async () => {
  const id = randomUUID();
  const pay = spyTool('pay', 'write', () => 'receipt 1', {
    key: () => id,
    keyScope: 'global',
    quota: { by: () => id, max: 2, per: '1h' },
  });
  const agent = h.agent({ model: h.model(paysOnce), tools: [pay] });
  await h.run(agent);
  for (const handle of [keyId('pay', id), quotaId('pay', id)].map(handleOf)) {
    const { runId } = await handle.describe();
    // Temporal suggests it once a history holds 4 MB.
    await until(async () => {
      await handle.signal('adjust', { token: 'x'.repeat(400_000), amount: 0 });
      return (await handle.describe()).runId !== runId;
    });
  }
  expect((await h.run(agent)).output).toContain('receipt 1');
  expect(pay.calls).toHaveLength(1);
  expect(await h.client.quota('pay', id)).toEqual({ used: 1, max: 2, left: 1 });
});

test('a settlement that no worker takes is refused', async () => {
  const [id, taskQueue] = [randomUUID(), randomUUID()];
  await h.client.temporal.workflow.start('agentOutcome', { workflowId: `holdfast-outcome/${id}`, taskQueue });
  await expect(h.client.settle(id, { type: 'not_happened' })).rejects.toMatchObject({ code: 'no_worker' });
  await handleOf(`holdfast-outcome/${id}`).terminate();
  await expect(h.client.settle(id, { type: 'not_happened' })).rejects.toMatchObject({ code: 'not_found' });
});
