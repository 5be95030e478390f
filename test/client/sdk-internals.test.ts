// What the client uses of the SDK's internals: the decoding of payloads, the markers of local activities, and request ids.
// With `externalStorage`, history holds only references to payloads.
import { randomBytes, randomUUID } from 'node:crypto';
import { ExternalStorage, StorageDriverClaim } from '@temporalio/common';
import { defineAgent } from '../../src';
import { AgentClient } from '../../src/client';
import { withRequestId } from '../../src/client/transport/sdk-internals';
import { scriptedModel } from '../../src/testing';
import { createWorker } from '../../src/worker';
import { eventsOf, pending, spyTool } from '../support/harness';

function storageIn(payloads) {
  const keep = (payload) => new StorageDriverClaim({ at: String(payloads.push(payload) - 1) });
  const driver = {
    name: 'memory',
    type: 'memory',
    store: ({ limiter }, given) => Promise.all(given.map((each) => limiter.permit(each, async () => keep(each)))),
    retrieve: ({ limiter }, claims) =>
      Promise.all(claims.map((claim) => limiter.permit(claim, async () => payloads[claim.claimData.at]))),
  };
  return new ExternalStorage({ drivers: [driver], payloadSizeThreshold: 0 });
}

test.each([
  ['plain', undefined],
  ['encrypted', [randomBytes(32).toString('base64')]],
])('the client reads a run whose %s payloads are in external storage', async (_, encryptionKeys) => {
  const stored = [];
  const where = { address: process.env.TEST_TEMPORAL_ADDRESS, taskQueue: randomUUID(), encryptionKeys };
  const settings = { ...where, dataConverter: { externalStorage: storageIn(stored) } };
  const model = scriptedModel([{ tool: 'pay', args: { cents: 5 } }, 'Paid.']);
  const tools = [spyTool('pay', 'write', () => 'receipt 7', { needsApproval: true })];
  const agents = defineAgent({ name: 'payer', instructions: 'Pay.', model, tools });
  const worker = await createWorker({ ...settings, agents, logLevel: 'ERROR' });
  const [client, withoutStorage] = await Promise.all([AgentClient.connect(settings), AgentClient.connect(where)]);

  await worker
    .runUntil(async () => {
      const run = await client.start('payer', 'Go.');
      const [approval] = await pending(run);
      expect(approval).toMatchObject({ tool: 'pay', args: { cents: 5 } });
      expect(await run.decide(approval.id, { type: 'approve' })).toBe('applied');
      expect(await run.result()).toMatchObject({ output: 'Paid.' });
      expect(await run.describe()).toMatchObject({ agent: 'payer', state: 'completed' });
      expect(await eventsOf(run, 'start', 'tool')).toMatchObject([{ input: 'Go.' }, { content: 'receipt 7' }]);
      // An approval's events are notes, which are the results of local activities.
      expect(await eventsOf(run, 'approval', 'decision')).toMatchObject([{ type: 'approval' }, { type: 'decision' }]);
      expect(stored.length).toBeGreaterThan(5);
      await expect(withoutStorage.get(run.id).result()).rejects.toThrow('in a blob store');
    })
    .finally(() => Promise.all([client.close(), withoutStorage.close()]));
});

test('two starts with one request id are one, also when the first has ended', async () => {
  const client = await AgentClient.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
  const options = { workflowId: randomUUID(), taskQueue: randomUUID() };
  const start = async (requestId) => {
    const handle = await client.temporal.workflow.start('anything', withRequestId(options, requestId));
    await handle.terminate().catch(() => {});
    return handle.firstExecutionRunId;
  };
  const [first, again, other] = [await start('a'), await start('a'), await start('b')];
  await client.close();
  expect(again).toBe(first);
  expect(other).not.toBe(first);
});
