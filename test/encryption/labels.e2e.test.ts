import { randomBytes, randomUUID } from 'node:crypto';
import { defineAgent, openai } from '../../src';
import { AgentClient } from '../../src/client';
import { createWorker } from '../../src/worker';
import { ask, startModelServer, text } from '../support/model-server';
import { spyTool } from '../support/play';
import { until } from '../support/until';

const newKey = () => randomBytes(32).toString('base64');

test('with encryption, the server can read no label, and filters find runs from before it and under each key', async () => {
  const models = await startModelServer();
  const { name } = models.add(({ messages }) => (messages.at(-1).role === 'tool' ? text('Unsure.') : ask('pay')));
  const tools = [spyTool('pay', 'write', () => Promise.reject(new Error('Bad gateway')))];
  const agents = defineAgent({ name: 'payer', instructions: '', model: openai(name, { baseURL: models.url }), tools });
  const place = { address: process.env.TEST_TEMPORAL_ADDRESS, taskQueue: randomUUID() };
  const [ours, theirs, first, second] = [randomUUID(), randomUUID(), newKey(), newKey()];

  const ids = { [ours]: [], [theirs]: [] };
  let client;
  for (const encryptionKeys of [undefined, [first], [second, first]]) {
    await client?.close();
    client = await AgentClient.connect({ ...place, encryptionKeys });
    const worker = await createWorker({ ...place, encryptionKeys, agents, logLevel: 'ERROR', drainTime: 100 });
    await worker.runUntil(async () => {
      for (const tenant of [ours, theirs])
        ids[tenant].push((await (await client.start('payer', 'Go.', { labels: { tenant } })).result()).runId);
    });
  }

  const list = jest.spyOn(client.temporal.workflowService, 'listWorkflowExecutions');
  const labels = { tenant: ours };
  const outcomes = await until(async () => {
    const found = await client.unknownOutcomes({ labels });
    return found.length === 3 && found;
  });
  expect(outcomes.map(({ runId }) => runId)).toEqual(ids[ours]);
  const listed = [];
  for await (const { id } of client.list({ labels })) listed.unshift(id);
  expect(listed).toEqual(ids[ours]);
  expect(JSON.stringify(list.mock.calls)).not.toContain(ours);
  // Of the other tenant's runs, the server sends only the one that it indexed with no key.
  const sent = (await list.mock.results.at(-1).value).executions.map(({ execution }) => execution.workflowId);
  expect(ids[theirs].map((id) => sent.includes(id))).toEqual([true, false, false]);

  const keyless = await AgentClient.connect(place);
  await expect(keyless.list({ labels }).next()).rejects.toMatchObject({ name: 'EncryptionError' });
  await keyless.close();

  const holdsLabel = (value) =>
    value instanceof Uint8Array || typeof value === 'string'
      ? Buffer.from(value).includes(ours)
      : typeof value === 'object' && Object.values(value ?? {}).some(holdsLabel);
  const isReadable = async (id) => holdsLabel(await client.temporal.workflow.getHandle(id).fetchHistory());
  for (const workflows of [ids[ours], outcomes.map(({ id }) => `holdfast-outcome/${id}`)])
    expect(await Promise.all(workflows.map(isReadable))).toEqual([true, false, false]);
  await Promise.all([client.close(), models.close()]);
});
