import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { PauseGate } from '../../src/activities/tool/pause-gate';
import { AgentClient } from '../../src/client';
import { LEASE_MS, PauseLease } from '../../src/client/pauses/lease';
import { liftPause, listPauses, setPause } from '../../src/client/pauses/store';
import { Server } from '../../src/client/transport/server';
import { startLine } from '../support/line';
import { startWire } from '../support/wire';
import { until } from '../support/until';

const address = process.env.TEST_TEMPORAL_ADDRESS;
// A pause holds in its whole namespace, so other test files must not share it.
const namespace = `pauses-${randomUUID()}`;
const clients: AgentClient[] = [];
const leases: PauseLease[] = [];
let server: Server;

async function connect(options = {}) {
  clients.push(await AgentClient.connect({ address, namespace, ...options }));
  return new Server(clients.at(-1)!.temporal);
}
const leaseOn = (own = server) => leases[leases.push(new PauseLease(own)) - 1]!;
const log = () => server.temporal.workflow.getHandle('holdfast-pauses');
const tools = async () => (await listPauses(server)).map(({ tool }) => tool).sort();
const PAY = { tool: 'pay', agents: ['shop', 'tenant-7 > clerk'], labels: { tenant: 'acme', plan: 'free' } };

beforeAll(async () => {
  const { workflowService } = (await connect({ namespace: 'default' })).temporal;
  await workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 as never },
  });
  server = await until(() => connect().catch(() => undefined));
  await until(() => setPause(server, { tool: 'first' }).catch(() => undefined));
  await liftPause(server, { tool: 'first' }, 'lift');
});
afterEach(async () => {
  for (const lease of leases) lease.rest();
  for (const pause of await listPauses(server)) await liftPause(server, pause, 'lift');
});
afterAll(() => Promise.all(clients.map((client) => client.close())));

test('people who pause at once lose nothing, and an equal scope is paused once', async () => {
  const pauses = await Promise.all(['a', 'b', 'c', 'c', 'c'].map((tool, n) => setPause(server, { tool, by: `${n}` })));
  expect(await tools()).toEqual(['a', 'b', 'c']);
  expect(new Set(pauses.map(({ id }) => id)).size).toBe(3);
  expect((await liftPause(server, { tool: 'c' }, 'lift')).lifted).toEqual([pauses[2]]);
  expect(await tools()).toEqual(['a', 'b']);
});

test.each([
  [{}, 'paused'],
  [{ tool: 'pay', labels: { tenant: 'acme' } }, 'paused'],
  [{ agent: 'shop' }, 'paused'],
  [{ agent: 'clerk' }, 'paused'],
  [{ tool: 'mail' }, 'free'],
  [{ tool: 'pay', agent: 'other' }, 'free'],
  [{ labels: { tenant: 'acme', plan: 'paid' } }, 'free'],
])('under a pause of %j a call is %s', async (scope, type) => {
  await setPause(server, scope);
  expect((await leaseOn().check(PAY)).type).toBe(type);
});

test('a lift counts at once, although the lease still holds', async () => {
  const lease = leaseOn();
  await setPause(server, { tool: 'pay' });
  expect((await lease.check(PAY)).type).toBe('paused');
  await liftPause(server, { tool: 'pay' }, 'lift');
  expect(await lease.check(PAY)).toEqual({ type: 'free' });
});

test('a rejection reaches the calls held before it, also under another pause, and no others', async () => {
  const lease = leaseOn();
  await setPause(server, {});
  const { heldAt } = (await lease.check(PAY)) as { heldAt: number };
  await setPause(server, { tool: 'pay' });
  await liftPause(server, { tool: 'pay', by: 'lead', reason: 'Wrong.' }, 'reject');
  const later = (await lease.check(PAY)) as { heldAt: number };
  await liftPause(server, {}, 'lift');

  expect(await lease.check(PAY, heldAt)).toEqual({ type: 'rejected', by: 'lead', reason: 'Wrong.' });
  expect(await lease.check({ ...PAY, tool: 'mail' }, heldAt)).toEqual({ type: 'free' });
  expect(await lease.check(PAY, later.heldAt)).toEqual({ type: 'free' });
  expect(await lease.check(PAY)).toEqual({ type: 'free' });
});

test('with nothing paused, checks share a reading and cost no billed action', async () => {
  const wire = await startWire(address);
  const lease = leaseOn(await connect({ address: wire.address }));
  await lease.check(PAY);
  wire.reset();
  for (let count = 0; count < 1_000; count++) expect(await lease.check(PAY)).toEqual({ type: 'free' });
  expect(wire.calls).toEqual({});
  await until(() => wire.calls.DescribeWorkflowExecution);
  expect([Object.keys(wire.calls), wire.actions]).toEqual([['DescribeWorkflowExecution'], 0]);
  lease.rest();
  await wire.close();
});

test('a worker that is cut off cannot tell once its lease has run out, and then learns what it missed', async () => {
  const line = await startLine(address);
  const lease = leaseOn(await connect({ address: line.address }));
  expect(await lease.check(PAY)).toEqual({ type: 'free' });
  line.stall();
  await setPause(server, { tool: 'pay' });
  await sleep(LEASE_MS);
  expect((await lease.check(PAY)).type).toBe('cannot_tell');
  line.cut();
  line.mend();
  await until(async () => (await lease.check(PAY)).type === 'paused');
  lease.rest();
  await line.close();
});

test('a full log is copied once, with its pauses and rejections', async () => {
  const kept = await setPause(server, { tool: 'pay' });
  const { heldAt } = (await leaseOn().check(PAY)) as { heldAt: number };
  await setPause(server, { agent: 'shop' });
  await liftPause(server, { agent: 'shop' }, 'reject');
  const { runId } = await log().describe();
  for (let sent = 0; sent < 500; sent += 10)
    await Promise.all(Array.from({ length: 10 }, () => log().signal('stray', 'not', 'an entry')));

  await Promise.all(['a', 'b', 'c', 'd'].map((tool) => setPause(server, { tool })));
  expect((await log().describe()).runId).not.toBe(runId);
  expect(await tools()).toEqual(['a', 'b', 'c', 'd', 'pay']);
  expect((await listPauses(server))[0]).toEqual(kept);
  expect((await leaseOn().check(PAY, heldAt)).type).toBe('rejected');
});

test('terminating the log lifts nothing, and a worker opens it again', async () => {
  const pause = await setPause(server, { tool: 'pay' });
  await log().terminate();
  expect(await leaseOn().check(PAY)).toMatchObject({ type: 'paused', pause });
  await until(async () => (await log().describe()).status.name === 'RUNNING');
  expect(await listPauses(server)).toEqual([pause]);
});

test('a pause is encrypted, and a worker with no key cannot tell until it is lifted', async () => {
  const withKey = await connect({ encryptionKeys: [randomBytes(32).toString('base64')] });
  const scope = { labels: { tenant: 'secret-tenant' } };
  await setPause(withKey, { ...scope, reason: 'secret-reason' });
  const { events } = await log().fetchHistory();
  const stored = events!.at(-1)!.workflowExecutionSignaledEventAttributes!.input!.payloads!;
  expect(stored.map(({ data }) => Buffer.from(data!).toString()).join()).not.toContain('secret');

  const lease = leaseOn();
  expect(await lease.check(PAY)).toEqual({ type: 'cannot_tell', cause: expect.stringMatching(/encrypted/) });
  expect(await setPause(server, { tool: 'mail' })).toMatchObject({ tool: 'mail' });
  await liftPause(withKey, scope, 'reject');
  expect(await lease.check(PAY)).toEqual({ type: 'free' });
});

test('a rejection reaches a call that was held only because its worker could not tell', async () => {
  const withKey = await connect({ encryptionKeys: [randomBytes(32).toString('base64')] });
  const { at } = await setPause(withKey, { tool: 'pay' });
  const call = { tool: 'pay', agent: 'shop', effect: 'write' } as never;
  const gate = new PauseGate(leaseOn() as never, call, Date.parse(at));
  expect([await gate.isOpen(), gate.held!.type]).toEqual([false, 'cannot_tell']);
  await liftPause(withKey, { tool: 'pay', by: 'lead' }, 'reject');
  expect(await leaseOn(withKey).check(PAY, gate.held!.heldAt)).toEqual({ type: 'rejected', by: 'lead' });
});

test('a misspelt scope is refused, and does not pause everything', async () => {
  await expect(clients.at(-1)!.pause({ tools: 'pay' } as never)).rejects.toThrow('unknown option "tools"');
  expect(await listPauses(server)).toEqual([]);
});
