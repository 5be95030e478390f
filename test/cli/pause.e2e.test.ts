import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { NativeConnection, Worker } from '@temporalio/worker';
import { prebuiltBundlePath } from '../../dist/worker/bundle';
import { defineAgent } from '../../src';
import { startServer } from '../../src/embedded/server';
import { scriptedModel } from '../../src/testing';
import { holdfast } from '../../src/worker';
import { useFleet } from '../support/fleet';
import { ask, text, toolResults } from '../support/model-server';
import { spyTool } from '../support/play';
import { until } from '../support/until';

// A pause holds in its whole namespace, and one test restarts the server, so this file has a server of its own.
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-pause-'));
const settings = { executable: process.env.TEST_TEMPORAL_PATH!, dbFile: path.join(folder, 'temporal.db') };
let server: Awaited<ReturnType<typeof startServer>>;
const newFleet = useFleet();
beforeAll(async () => void (server = await startServer({ ...settings, port: 0 })));
afterAll(async () => {
  await server.stop();
  fs.rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
});

const paysOnce = (request) => (toolResults(request).length === 0 ? ask('pay') : text(toolResults(request)[0]));
const fleetWith = (run = "() => log('pay')") =>
  newFleet(`export default agent([tool('pay', { run: ${run} })]);`, paysOnce, server.address);
const untilHeld = (client, length: number) => until(async () => (await client.waiting()).length === length);

test('a pause that was set with no worker outlasts a restart of the server and the worker', async () => {
  const fleet = await fleetWith();
  const paused = await fleet.home.run('pause', '--reason', 'Wrong amounts.', '--by', 'lead');
  expect(paused.stdout).toMatch(/^Paused: everything · since .* · by lead · Wrong amounts\.\nNothing .* in flight/);

  const worker = await fleet.worker();
  const run = await fleet.start();
  await untilHeld(fleet.client, 1);
  await worker.kill('SIGKILL');
  await server.stop();
  const port = Number(server.address.split(':')[1]);
  server = await until(() => startServer({ ...settings, port }).catch(() => undefined));
  const next = await fleet.worker();
  await until(() => fleet.client.pauses().catch(() => undefined));
  const later = await fleet.start();
  await untilHeld(fleet.client, 2);
  expect(fleet.ledger()).toEqual([]);
  expect((await fleet.home.run('pauses')).stdout).toMatch(/everything +\S+Z +lead +Wrong amounts\./);

  const [listed, replayed, reported] = await Promise.all(
    ['list', 'replay', 'report'].map((name) => fleet.home.run(name)),
  );
  expect([listed.code, replayed.code, reported.code]).toEqual([0, 0, 0]);
  expect(listed.stdout + replayed.stdout + reported.stdout).not.toContain('holdfast-pauses');

  const wrong = await fleet.home.run('unpause', '--tool', 'pay');
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringContaining('scope: tool pay. Paused: everything.') });
  expect((await fleet.home.run('unpause')).stdout).toBe('Lifted: everything\nReleased 2 held calls.\n');
  await Promise.all([run.result(), later.result()]);
  expect(fleet.ledger()).toEqual(['pay', 'pay']);
  await next.kill('SIGKILL');
}, 120_000);

test('pause lists the calls of its scope that are in flight, and a busy worker begins no more', async () => {
  const fleet = await fleetWith("async () => (log('began'), await held(), 'paid')");
  const worker = await fleet.worker();
  const labels = { tenant: 'acme' };
  const [own, other] = [await fleet.start({ labels }), await fleet.start({ labels: { tenant: 'other' } })];
  await until(() => fleet.ledger().length === 2);

  expect(await fleet.client.pause({ tool: 'pay', labels })).toMatchObject({
    inFlight: [{ runId: own.id, callId: '1.1', tool: 'pay', agent: 'clerk', labels }],
    inFlightIsComplete: true,
  });
  const late = await fleet.start({ labels });
  await untilHeld(fleet.client, 1);
  fleet.release();
  await Promise.all([own.result(), other.result()]);

  const terminal = fleet.home.terminal(
    'unpause',
    '--tool',
    'pay',
    '--label',
    'tenant=acme',
    '--reason',
    'A bad deploy.',
  );
  await terminal.shows(/It holds 1 call.*\[g\]o on, \[r\]eject, \[k\]eep paused: /s);
  terminal.type('r\n');
  expect((await terminal.ended).stdout).toContain('Rejected 1 held call.');
  expect((await late.result()).output).toMatch(/rejected.*A bad deploy\./s);
  expect(fleet.ledger()).toEqual(['began', 'began']);
  await worker.kill('SIGKILL');
}, 120_000);

test('a worker of your own heeds a pause through the plugin', async () => {
  const { client, taskQueue, start } = await fleetWith();
  const pay = spyTool('pay', 'write');
  const model = scriptedModel([{ tool: 'pay', args: {} }, 'Done.']);
  const plugins = [holdfast(defineAgent({ name: 'clerk', instructions: 'Work.', tools: [pay], model }))];
  const connection = await NativeConnection.connect({ address: server.address });
  const worker = await Worker.create({
    connection,
    taskQueue,
    plugins,
    workflowBundle: { codePath: prebuiltBundlePath },
  });
  await client.pause({ agent: 'clerk' });
  await worker.runUntil(async () => {
    const run = await start();
    await untilHeld(client, 1);
    expect(pay.calls).toEqual([]);
    expect(await client.unpause({ agent: 'clerk' })).toMatchObject({ held: 1, remaining: [] });
    await run.result();
  });
  await connection.close();
  expect(pay.calls).toEqual([{}]);
});

test('pause warns of a tool that the agents file lacks', async () => {
  const { home, client } = await fleetWith();
  const { code, stderr } = await home.run('pause', '--tool', 'pya');
  expect(code).toBe(0);
  expect(stderr).toContain('agents.ts has no tool "pya", so the pause may hold nothing. It has: pay.');
  expect(await client.pauses()).toMatchObject([{ tool: 'pya', by: os.userInfo().username }]);
});

test('pause warns that it holds no read', async () => {
  const { home } = await newFleet(
    `export default agent([tool('look', { effect: 'read' })]);`,
    paysOnce,
    server.address,
  );
  expect((await home.run('pause', '--tool', 'look')).stderr).toContain('the tool "look" is a read');
});

test('a label with no value is refused, so nothing wider is paused, lifted or undone', async () => {
  const { home, client } = await fleetWith();
  const before = await client.pauses();
  for (const command of [['pause'], ['unpause'], ['effects', '--undo', '--yes']]) {
    const refusal = { code: 2, stderr: expect.stringContaining('a name and a value') };
    expect(await home.run(...command, '--label', 'tenant=')).toMatchObject(refusal);
  }
  expect(await client.pauses()).toEqual(before);
});
