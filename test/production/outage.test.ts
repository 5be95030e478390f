import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineAgent, openai } from '../../src';
import { AgentClient } from '../../src/client';
import { createWorker } from '../../src/worker';
import { spyTool, until } from '../support/harness';
import { ask, startModelServer, text, toolResults } from '../support/model-server';
import { startProduction } from '../support/production';

// A server of its own, since the other tests need theirs to stay up.
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-outage-'));
let production, models;
beforeAll(async () => {
  [production, models] = await Promise.all([startProduction({ folder }), startModelServer()]);
});
afterAll(async () => {
  await Promise.all([production?.stop(), models?.close()]);
  fs.rmSync(folder, { recursive: true, force: true });
});

const RUNS = 10;

// Temporal still waits for the writes after the first outage, and has given them up after the second.
test.each([7, 40])('finished writes keep their results when PostgreSQL is away for %d s', async (seconds) => {
  let isAway = false;
  const pay = spyTool('pay', 'write', () => until(() => isAway).then(() => 'receipt'), { timeout: '2m' });
  const seen = models.add((request) =>
    toolResults(request).length === 0 ? ask('pay') : text(toolResults(request)[0]),
  );
  const model = openai(seen.name, { baseURL: models.url, apiKey: 'sk-test-key' });
  const agents = [defineAgent({ name: 'payer', instructions: 'Pay.', model, tools: [pay] })];
  const where = { address: production.address, taskQueue: `outage-${seconds}` };
  const client = await AgentClient.connect(where);
  const worker = await createWorker({ ...where, agents, logLevel: 'ERROR' });

  const results = await worker.runUntil(async () => {
    const runs = await Promise.all(Array.from({ length: RUNS }, () => client.start('payer', 'Go.')));
    await until(() => pay.calls.length === RUNS);
    await production.stopPostgres();
    isAway = true;
    await sleep(seconds * 1_000);
    await production.startPostgres();
    return Promise.all(runs.map((run) => run.result()));
  });

  expect(results).toMatchObject(Array(RUNS).fill({ output: 'receipt', unknownOutcomes: [] }));
  expect(pay.calls).toHaveLength(RUNS);
  expect(await client.unknownOutcomes()).toEqual([]);
  await client.close();
});
