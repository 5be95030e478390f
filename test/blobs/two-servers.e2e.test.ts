import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { storeIn } from '../../src/blobs/blobs';
import { blobsOf } from '../../src/blobs';
import { AgentClient, blobStore } from '../../src/client';
import { startServer } from '../../src/embedded';
import { createWorker } from '../../src/worker';

const root = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-two-servers-'));
const start = (name) => startServer({ dbFile: path.join(root, `${name}.db`), port: 0, uiPort: 0 });
let servers, store, ours, theirs;

beforeAll(async () => void (servers = await Promise.all(['ours', 'theirs'].map(start))), 120_000);
afterAll(async () => {
  await Promise.all(servers.map((server) => server.stop()));
  fs.rmSync(root, { recursive: true });
});

const connect = ({ address }) => AgentClient.connect({ address, blobStore: store });
beforeEach(async () => {
  store = fs.mkdtempSync(path.join(root, 'store-'));
  [ours, theirs] = await Promise.all(servers.map(connect));
});
afterEach(() => Promise.all([ours.close(), theirs.close()]));

const filesIn = (folder) =>
  fs
    .readdirSync(path.join(store, folder), { recursive: true })
    .map((name) => path.join(store, folder, name))
    .filter((file) => fs.statSync(file).isFile());
const age = () => filesIn('.').forEach((file) => fs.utimesSync(file, 0, 0));

/** An old blob that no history names. */
async function leaveBlob(client, owner) {
  await blobsOf(client.temporal).put(randomBytes(10), owner);
  age();
}

test("a prune refuses a store that another server's run uses, under the same namespace name", async () => {
  await theirs.start('any', 'Read it.', { files: [{ name: 'a.txt', data: Buffer.from('text'.repeat(100_000)) }] });
  await leaveBlob(ours, { runId: 'ours' });
  for (const options of [{}, { dryRun: true }, { claim: 'unmarked' }])
    await expect(ours.pruneBlobs(options)).rejects.toThrow('another Temporal server');
  expect(filesIn('default')).toHaveLength(2);
});

test("a worker marks a large payload as its server's", async () => {
  const dataConverter = blobStore(store);
  const worker = await createWorker({
    address: servers[1].address,
    dataConverter,
    agents: [],
    resolveAgent: () => undefined,
    logLevel: 'ERROR',
  });
  await worker.runUntil(() => storeIn(dataConverter).write('default', 'run', { data: randomBytes(10) }));
  age();
  await expect(ours.pruneBlobs()).rejects.toThrow('another Temporal server');
  expect(await theirs.pruneBlobs()).toMatchObject({ pruned: 1 });
}, 120_000);

test('the blobs of a server that is gone are claimed by the id in the refusal', async () => {
  await leaveBlob(theirs, { runId: 'theirs' });
  const [, claim] = /--claim ([\w-]+)/.exec(await ours.pruneBlobs().catch(({ message }) => message));
  expect(await ours.pruneBlobs({ claim, dryRun: true })).toMatchObject({ pruned: 1 });
  await expect(ours.pruneBlobs()).rejects.toThrow('another Temporal server');
  expect(await ours.pruneBlobs({ claim })).toMatchObject({ pruned: 1, kept: 0 });
});

test('blobs with no mark are read, and are pruned only once claimed, even after this server has used the store', async () => {
  const ref = await blobsOf(theirs.temporal).put(Buffer.from('old'), { runId: 'theirs' });
  fs.rmSync(path.join(store, '.servers'), { recursive: true });
  await leaveBlob(ours, { runId: 'ours' });
  await expect(ours.pruneBlobs()).rejects.toThrow('--claim unmarked');
  expect(String(await blobsOf(theirs.temporal).get(ref))).toBe('old');
  expect(await ours.pruneBlobs({ claim: 'unmarked' })).toMatchObject({ pruned: 2 });
});

test("deleting a thread spares another server's thread of the same name", async () => {
  await leaveBlob(theirs, { runId: 'theirs', thread: 'chat' });
  await expect(ours.deleteThread('chat', { runs: true })).rejects.toThrow('another Temporal server');
  expect(filesIn('default')).toHaveLength(1);
  await theirs.deleteThread('chat', { runs: true });
  expect(filesIn('default')).toEqual([]);
});

test('a server prunes its blobs, and then their marks, after a restart at another address', async () => {
  await leaveBlob(ours, { runId: 'ours' });
  await Promise.all([ours.close(), servers[0].stop()]);
  servers[0] = await start('ours');
  ours = await connect(servers[0]);
  expect(await ours.pruneBlobs()).toMatchObject({ pruned: 1 });
  await ours.pruneBlobs();
  expect(filesIn('.')).toEqual([]);
}, 120_000);
