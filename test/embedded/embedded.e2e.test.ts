import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { findEmbeddedServer, startServer, useEmbeddedServer } from '../../src/embedded';

const ANY_PORTS = { port: 0, uiPort: 0 };
const root = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-embedded-'));
const newFolder = () => fs.mkdtempSync(path.join(root, 'a ?#% folder-'));
const keeperFile = (folder) => path.join(folder, '.holdfast/keeper.json');
const portOf = (endpoint) => Number(endpoint.split(':').at(-1));

const cleanUps = [];
afterEach(() => Promise.all(cleanUps.splice(0).map((cleanUp) => cleanUp())));
afterAll(() => fs.rmSync(root, { recursive: true, force: true }));

async function start(options) {
  const server = await startServer(options);
  cleanUps.push(server.stop);
  return server;
}

async function use(folder, options = {}) {
  const server = await useEmbeddedServer(folder, { ...ANY_PORTS, ...options });
  cleanUps.push(server.release);
  return server;
}

/** Another process that uses the folder's server, in a process group of its own. */
async function terminal(folder) {
  const script = `require(${JSON.stringify(require.resolve('../../dist/embedded'))})
    .useEmbeddedServer('.', ${JSON.stringify(ANY_PORTS)}).then(({ address }) => console.log(address))`;
  const child = spawn(process.execPath, ['-e', script], { cwd: folder, detached: true, env: process.env });
  cleanUps.push(() => child.kill());
  const address = String((await once(child.stdout, 'data'))[0]).trim();
  return { address, kill: (signal) => (process.kill(-child.pid, signal), once(child, 'exit')) };
}

/** Holds a port and says nothing. */
async function squatter() {
  const server = net.createServer((socket) => socket.resume());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUps.push(() => server.close());
  return server.address().port;
}

async function withClient({ address }, work) {
  const connection = await Connection.connect({ address, interceptors: [] });
  return work(new Client({ connection })).finally(() => connection.close());
}

const startRun = (server, workflowId) =>
  withClient(server, ({ workflow }) =>
    workflow.start('any', {
      workflowId,
      taskQueue: 'nobody',
      searchAttributes: { HoldfastAgent: ['support'], HoldfastState: ['running'] },
    }),
  );
const describeRun = (server, id) => withClient(server, ({ workflow }) => workflow.getHandle(id).describe());

const isFree = (endpoint) =>
  new Promise((resolve) => {
    const probe = net.createServer().on('error', () => resolve(false));
    probe.listen(portOf(endpoint), '127.0.0.1', () => probe.close(() => resolve(true)));
  });

async function untilFree(endpoint) {
  while (!(await isFree(endpoint))) await sleep(20);
}

describe('a server', () => {
  test('takes a run at once, and has it after SIGKILL and a restart on the same ports', async () => {
    const dbFile = path.join(newFolder(), 'temporal.db');
    const first = await start({ dbFile });
    await startRun(first, 'kept');
    process.kill(first.pid, 'SIGKILL');
    await first.closed;

    const second = await start({ dbFile, port: portOf(first.address), uiPort: portOf(first.uiUrl) });
    expect(second).toMatchObject({ address: first.address, uiUrl: first.uiUrl });
    expect((await describeRun(second, 'kept')).searchAttributes.HoldfastAgent).toEqual(['support']);
    const { namespaceInfo } = await withClient(second, (client) =>
      client.workflowService.describeNamespace({ namespace: 'default' }),
    );
    expect(namespaceInfo.capabilities.workerPollCompleteOnShutdown).toBe(true);
    expect(await (await fetch(second.uiUrl)).text()).toMatch(/<!doctype html>/i);
  });

  test('starts afresh when its first start was cut short', async () => {
    const folder = newFolder();
    const dbFile = path.join(folder, 'temporal.db');
    const executable = path.join(folder, 'crashing');
    const script = 'case "$*" in *--help) exit;; esac; echo half > temporal.db; echo "disk trouble" >&2; exit 3';
    fs.writeFileSync(executable, `#!/bin/sh\n${script}\n`, { mode: 0o755 });

    await expect(start({ dbFile, executable })).rejects.toThrow('it ended with exit code 3.\ndisk trouble');
    expect((await startRun(await start({ dbFile }), 'new')).workflowId).toBe('new');
  });

  test('reports a damaged database and leaves it alone', async () => {
    const dbFile = path.join(newFolder(), 'temporal.db');
    fs.writeFileSync(dbFile, 'damaged '.repeat(100));
    await expect(start({ dbFile })).rejects.toThrow(/did not start on .*temporal\.db.*not a database/s);
    expect(fs.readFileSync(dbFile, 'utf8')).toBe('damaged '.repeat(100));
  });

  test('takes a preferred port when it is free, and another when it is not', async () => {
    const prefer = { port: await squatter(), uiPort: await squatter() };
    cleanUps.pop()();
    const server = await start({ dbFile: path.join(newFolder(), 'temporal.db'), prefer });
    expect(portOf(server.address)).not.toBe(prefer.port);
    expect(portOf(server.uiUrl)).toBe(prefer.uiPort);
  });
});

describe("a folder's server", () => {
  test('is shared by simultaneous starts, stops with the last user, and keeps its runs', async () => {
    const folder = newFolder();
    expect(await findEmbeddedServer(folder)).toBeUndefined();
    expect(fs.readdirSync(folder)).toEqual([]);

    const [first, second, third] = await Promise.all([use(folder), use(folder), use(folder)]);
    expect([second.address, third.address, await findEmbeddedServer(folder)]).toEqual(Array(3).fill(first.address));
    await expect(use(folder, { port: await squatter() })).rejects.toThrow(`already runs at ${first.address}`);

    await Promise.all([first.release(), third.release()]);
    await startRun(second, 'kept');
    await second.release();
    expect(await isFree(second.address)).toBe(true);
    expect(await findEmbeddedServer(folder)).toBeUndefined();
    expect((await describeRun(await use(folder), 'kept')).status.name).toBe('RUNNING');

    expect(fs.statSync(path.join(folder, '.holdfast')).mode & 0o777).toBe(0o700);
    expect(execFileSync('sh', ['-c', 'git init --quiet && git status --short'], { cwd: folder })).toHaveLength(0);
  });

  test('outlives Ctrl-C in the terminal that started it, but not SIGKILL in the last one', async () => {
    const folder = newFolder();
    const first = await terminal(folder);
    const second = await terminal(folder);
    await first.kill('SIGINT');
    expect(await findEmbeddedServer(folder)).toBe(first.address);
    await startRun(second, 'still there');
    await second.kill('SIGKILL');
    await untilFree(second.address);
    expect(await findEmbeddedServer(folder)).toBeUndefined();
  });

  test('ends with a killed keeper, tells its users, and starts again', async () => {
    const folder = newFolder();
    const server = await use(folder);
    await startRun(server, 'kept');
    process.kill(JSON.parse(fs.readFileSync(keeperFile(folder), 'utf8')).pid, 'SIGKILL');
    await server.closed;
    await untilFree(server.address);
    expect((await describeRun(await use(folder), 'kept')).status.name).toBe('RUNNING');
  });

  test('is not used by a copy of the folder, but is through a symbolic link', async () => {
    const [folder, copy] = [newFolder(), newFolder()];
    const server = await use(folder);
    fs.cpSync(keeperFile(folder), keeperFile(copy));
    fs.symlinkSync(folder, path.join(copy, 'link'));
    expect(await findEmbeddedServer(path.join(copy, 'link'))).toBe(server.address);
    expect(await findEmbeddedServer(copy)).toBeUndefined();

    await startRun(server, 'mine');
    await expect(describeRun(await use(copy), 'mine')).rejects.toThrow('not found');
  });

  test('is not found through a stale file whose port and pid belong to something else', async () => {
    const folder = newFolder();
    fs.mkdirSync(path.dirname(keeperFile(folder)));
    for (const stale of ['{"po', 'null', JSON.stringify({ port: await squatter(), pid: process.pid })]) {
      fs.writeFileSync(keeperFile(folder), stale);
      expect(await findEmbeddedServer(folder)).toBeUndefined();
    }
  });

  test('names a busy port, and leaves nothing running', async () => {
    const folder = newFolder();
    const port = await squatter();
    await expect(use(folder, { uiPort: port })).rejects.toThrow(`Port ${port} is in use.`);
    expect(fs.readdirSync(path.join(folder, '.holdfast'))).toEqual(['.gitignore']);
  });
});

test('the server refuses a burst of listings, as production does', async () => {
  const { address } = await start({ dbFile: path.join(newFolder(), 'temporal.db'), ...ANY_PORTS });
  // With no interceptors, the SDK does not try again.
  const connection = await Connection.connect({ address, interceptors: [] });
  cleanUps.push(() => connection.close());
  const list = () => connection.workflowService.listWorkflowExecutions({ namespace: 'default' });
  const answers = await Promise.allSettled(Array.from({ length: 90 }, list));
  expect(answers.map(({ reason }) => reason?.details)).toContain('namespace rate limit exceeded');
});
