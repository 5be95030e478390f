import { randomUUID } from 'node:crypto';
import { Questions } from '../../src/worker/shared-questions';
import { spyTool, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';

const h = useHarness();
const WORKERS = 8;
const RUNS = 40;

test('a counter that eight workers keep busy continues as new, and counts each reservation once', async () => {
  // The harness's worker serves counters from its first use of one.
  const pay = spyTool('pay', 'write', () => 'paid', { quota: { by: randomUUID, max: 1, per: '1h' } });
  await h.run(h.agent({ model: h.model([ask('pay'), text('Paid.')]), tools: [pay] }));

  const counter = { type: 'agentCounter', id: randomUUID() };
  const handle = h.client.temporal.workflow.getHandle(counter.id);
  const workers = Array.from({ length: WORKERS }, () => new Questions(h.client.temporal));
  let granted = 0;
  async function reserve(worker) {
    const question = { deadline: Date.now() + 30_000, token: randomUUID(), max: 1e9, forMs: 3_600_000, least: 1 };
    const { amount } = await worker.ask(counter, question, new AbortController().signal);
    granted += amount;
  }

  await reserve(workers[0]);
  const { runId: first } = await handle.describe();
  async function keepAsking(_, index) {
    do for (let count = 0; count < 10; count++) await reserve(workers[index % WORKERS]);
    while ((await handle.describe()).runId === first);
  }
  await Promise.all(Array.from({ length: RUNS }, keepAsking));

  const { shares } = await handle.query('shares');
  expect(shares.reduce((sum, { amount }) => sum + amount, 0)).toBe(granted);
}, 120_000);
