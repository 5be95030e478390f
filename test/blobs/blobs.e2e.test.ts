// A prune reads the whole namespace, so these tests have a Temporal server of their own.
import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { inspect } from 'node:util';
import { NativeConnection, Worker } from '@temporalio/worker';
import { defineAgent, openai, withFiles } from '../../src';
import { FolderBackend } from '../../src/blobs/folder';
import { S3Backend } from '../../src/blobs/s3';
import { AgentClient, BlobError } from '../../src/client';
import { pruneBlobs } from '../../src/client/blobs/prune';
import { Server } from '../../src/client/transport/server';
import { resolveConnection } from '../../src/connection';
import { startServer } from '../../src/embedded';
import { threadWorkflowId } from '../../src/protocol';
import { createWorker, holdfast } from '../../src/worker';
import { workflowCode } from '../../src/worker/bundle';
import { useCli } from '../support/cli';
import { eventsOf, spyTool, until } from '../support/harness';
import { ask, asks, startModelServer, text } from '../support/model-server';
import { startSeaweed } from '../support/seaweed';

const root = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-blobs-'));
let models, seaweed;
beforeAll(async () => {
  [models, seaweed] = await Promise.all([startModelServer(), startSeaweed(path.join(root, 'seaweed'), 'blobs')]);
});
afterAll(async () => {
  await Promise.all([models?.close(), seaweed?.stop()]);
  fs.rmSync(root, { recursive: true, force: true, maxRetries: 3 });
});

function folder() {
  const location = path.join(root, 'shared');
  fs.mkdirSync(location);
  const setDown = (isDown) =>
    isDown ? fs.renameSync(location, `${location}-away`) : fs.renameSync(`${location}-away`, location);
  return { location, backend: new FolderBackend(location), setDown };
}

function s3() {
  const location = `s3://blobs/a prefix?endpoint=${seaweed.endpoint}&region=us-east-1`;
  return { location, backend: new S3Backend(location), setDown: seaweed.setDown };
}

const PNG = Buffer.from('89504e470d0a1a0a', 'hex');
const image = (bytes = 5_000) => ({
  name: 'a.png',
  mediaType: 'image/png',
  data: Buffer.concat([PNG, randomBytes(bytes)]),
});
const shows = (request, { data }) => JSON.stringify(request.messages).includes(data.toString('base64'));
async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

const cli = useCli();

test.each([
  ['AWS_REGION', { AWS_REGION: undefined }],
  ['AWS_ACCESS_KEY_ID', { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined }],
])('S3 without %s names it', async (name, env) => {
  const store = `s3://blobs?endpoint=${seaweed.endpoint}`;
  const home = cli({}, { ...env, TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS, HOLDFAST_BLOB_STORE: store });
  const { code, stderr } = await home.run('delete-thread', randomUUID(), '--runs');
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(`Set ${name}`) });
});

describe.each([
  ['a folder', folder, undefined],
  ['S3, with encryption', s3, [randomBytes(32).toString('base64')]],
])('in %s', (_, open, encryptionKeys) => {
  const agents = new Map();
  const { signal } = new AbortController();
  let server, place, settings, client, worker, running;

  beforeAll(async () => {
    place = open();
    server = await startServer({ dbFile: path.join(root, `${randomUUID()}.db`), port: 0, uiPort: 0 });
    settings = { address: server.address, blobStore: place.location, encryptionKeys };
    client = await AgentClient.connect(settings);
    const resolveAgent = (name) => agents.get(name);
    worker = await createWorker({ ...settings, agents: [], resolveAgent, logLevel: 'ERROR', drainTime: 100 });
    running = worker.run();
  });
  afterAll(async () => {
    worker.shutdown();
    await Promise.all([running, client.close()]);
    await server.stop();
  });

  function agent(script, definition = {}, options = {}) {
    const { name, requests } = models.add(script);
    const retry = { initialDelay: 10, maxDelay: 50 };
    const model = openai(name, { baseURL: models.url, apiKey: 'sk-test-key', retry, ...options });
    agents.set(name, defineAgent({ name, instructions: 'Do it.', model, ...definition }));
    return { name, requests, start: (given?) => client.start(name, 'Go.', given) };
  }
  const keys = async () => (await all(place.backend.list('default/'))).map(({ key }) => key).sort();
  /** The keys that `work` adds to the store. */
  async function addedBy(work) {
    const before = await keys();
    await work();
    return (await keys()).filter((key) => !before.includes(key));
  }
  async function whileDown(work) {
    place.setDown(true);
    try {
      return await work();
    } finally {
      place.setDown(false);
    }
  }
  const ended = async (starting) => (await starting).result();
  const pruneAtOnce = (of = client) => pruneBlobs(new Server(of.temporal), { olderThan: -1_000 });
  const listed = async (id) => (await all(client.temporal.workflow.list())).some((each) => each.workflowId === id);

  test('a file reaches the model, and is stored once, encrypted as history is', async () => {
    const { start, requests } = agent([text('A cat.')]);
    const file = image(3_000_000);
    const [key, ...others] = await addedBy(() => ended(start({ files: [file] })));
    expect(others).toEqual([]);
    expect(shows(requests[0], file)).toBe(true);
    const stored = Buffer.from(await place.backend.read(key, signal));
    expect(stored.includes(file.data.subarray(0, 100))).toBe(!encryptionKeys);
    expect(inspect(client, { depth: 12 })).not.toContain(process.env.AWS_SECRET_ACCESS_KEY);
  });

  test.each([
    ['missing', (key) => place.backend.delete(key, signal)],
    ['damaged', (key) => place.backend.write(key, Buffer.from('other bytes'), signal)],
  ])('a %s blob fails the run with its name, and once it is restored a retry goes on', async (code, spoil) => {
    const { start } = agent([text('A cat.')]);
    const thread = randomUUID();
    const [key] = await addedBy(() => ended(start({ thread, files: [image()] })));
    const backup = await place.backend.read(key, signal);
    await spoil(key);

    const run = await start({ thread });
    await expect(run.result()).rejects.toThrow(new RegExp(`"a.png".*${key}.* ${code}`));
    await place.backend.write(key, backup, signal);
    await run.retry();
    expect(await run.result()).toMatchObject({ output: 'A cat.' });
  });

  test('a run waits out a store that is down, and its write runs once', async () => {
    const file = image();
    const write = spyTool('pay', 'write', () => {
      place.setDown(true);
      return 'Paid.';
    });
    const { start, requests } = agent([ask('pay'), text('Done.')], { tools: [write] });
    const run = await start({ files: [file] });
    const outage = await until(async () => (await run.waits()).find(({ type }) => type === 'outage'));
    place.setDown(false);

    expect(outage.cause).toMatch(/blob store at .* is unavailable/);
    expect(await run.result()).toMatchObject({ output: 'Done.' });
    expect(write.calls).toHaveLength(1);
    expect(shows(requests.at(-1), file)).toBe(true);
  });

  test("a write's file is stored when the store is back", async () => {
    const file = image();
    const write = spyTool('pay', 'write', () => {
      place.setDown(true);
      setTimeout(() => place.setDown(false), 1_000);
      return withFiles('Paid.', [file]);
    });
    const { start, requests } = agent([ask('pay'), text('Done.')], { tools: [write] });
    await ended(start());
    expect(shows(requests[1], file)).toBe(true);
  });

  test('while the store is down, a run with no files goes on, and a start with one starts nothing', () =>
    whileDown(async () => {
      const { start } = agent([text('Done.')]);
      expect(await ended(start({ thread: randomUUID() }))).toMatchObject({ output: 'Done.' });
      await expect(start({ id: 'never', files: [image()] })).rejects.toMatchObject({ code: 'unavailable' });
      await expect(client.get('never').describe()).rejects.toMatchObject({ name: 'RunNotFoundError' });
    }));

  test("deleting a thread with its runs deletes its blobs, and not another's copy of the same file", async () => {
    const file = image();
    const look = spyTool('look', 'read', () => withFiles('Seen.', [image()]));
    const { start, requests } = agent([ask('look'), text('Done.')], { tools: [look] });
    const own = await addedBy(() => ended(start({ thread: 'gone', files: [file] })));
    await ended(start({ thread: 'stays', files: [file] }));
    const before = await keys();

    await whileDown(() => expect(client.deleteThread('gone', { runs: true })).rejects.toThrow(BlobError));
    const bare = await AgentClient.connect({ ...settings, blobStore: undefined });
    await expect(bare.deleteThread('gone', { runs: true })).rejects.toThrow(/Nothing was deleted.*HOLDFAST_BLOB_STORE/);
    await bare.close();
    expect(await client.thread('gone').messages()).not.toEqual([]);
    await client.deleteThread('gone', { runs: true });
    expect(own).toHaveLength(2);
    expect(await keys()).toEqual(before.filter((key) => !own.includes(key)));
    await ended(start({ thread: 'stays' }));
    expect(shows(requests.at(-1), file)).toBe(true);
  });

  test('a prune deletes only what no history names, and a thread keeps the files of runs that have expired', async () => {
    const look = spyTool('look', 'read', () => withFiles('Seen.', [image()]), { local: true });
    const { start } = agent((request) => (request.messages.length > 2 ? text('Done.') : ask('look')), {
      tools: [look],
    });
    await ended(start({ id: 'expired-on-thread', thread: 'outlives', files: [image()] }));
    const unused = await addedBy(() => ended(start({ id: 'expired', files: [image()] })));
    await ended(start({ id: 'closed', files: [image()] }));
    const delayed = await start({ delay: '1d', files: [image()] });
    await delayed.send('And this.', { files: [image()] });
    for (const workflowId of ['expired', 'expired-on-thread']) {
      const target = { namespace: 'default', workflowExecution: { workflowId } };
      await client.temporal.workflowService.deleteWorkflowExecution(target);
      await until(async () => !(await listed(workflowId)));
    }
    await until(async () => (await listed(delayed.id)) && listed(threadWorkflowId('outlives')));
    const before = await keys();

    expect(await client.pruneBlobs()).toEqual({ pruned: 0, bytes: 0, kept: before.length });
    await expect(client.pruneBlobs({ olderThan: '5m' })).rejects.toThrow('at least 1h');
    expect(await pruneAtOnce()).toMatchObject({ pruned: 2, kept: before.length - 2 });
    expect(await keys()).toEqual(before.filter((key) => !unused.includes(key)));
  });

  if (!encryptionKeys) {
    test("the plugin gives the store to a worker of the user's own", async () => {
      const { name, requests } = agent([text('A cat.')]);
      const connection = await NativeConnection.connect({ address: server.address });
      const plugins = [holdfast(agents.get(name), { blobStore: place.location })];
      const own = await Worker.create({ connection, taskQueue: 'own', ...workflowCode(), plugins });
      const file = image();
      const onItsQueue = new AgentClient(client.temporal, { taskQueue: 'own' });
      await own.runUntil(() => ended(onItsQueue.start(name, 'Go.', { files: [file] })));
      await connection.close();
      expect(shows(requests[0], file)).toBe(true);
    });
  } else {
    test('a prune that lacks a key deletes nothing', async () => {
      const keyless = await AgentClient.connect({ ...settings, encryptionKeys: undefined });
      const before = await keys();
      await expect(pruneAtOnce(keyless)).rejects.toThrow(/Nothing was pruned.*no key was given/);
      await keyless.close();
      expect(await keys()).toEqual(before);
    });
  }

  describe('a conversation too large for one payload', () => {
    const page = spyTool('page', 'read', () => randomBytes(30_000).toString('hex'), { repeatable: true });
    const pages = () => asks(...Array.from({ length: 6 }, (_, index) => ['page', { index }]));
    let run, added, requests, start, log;

    // The store goes down just before the run leaves its conversation to the thread.
    beforeAll(async () => {
      const script = (_, index) => {
        if (index === 14) place.setDown(true);
        return index < 14 ? pages() : text('Done.');
      };
      ({ start, requests } = agent(script, { tools: [page] }, { contextWindow: 4_000_000 }));
      const stderr = jest.spyOn(process.stderr, 'write').mockReturnValue(true);
      added = await addedBy(async () => {
        run = await start({ thread: 'large' });
        const handle = client.temporal.workflow.getHandle(run.id);
        await until(async () => requests.length > 14 && (await handle.describe()).raw.pendingWorkflowTask?.attempt > 1);
        place.setDown(false);
        await run.result();
      });
      log = stderr.mock.calls.join('');
      stderr.mockRestore();
    });

    test('has its worker log why it cannot be stored', () => {
      expect(log).toMatch(/blob store at .* is unavailable/);
    });

    test('goes to the store once that is back, is spared by a prune, and is read by the next run and by replay', async () => {
      expect(added).not.toEqual([]);
      await until(async () => (await client.thread('large').messages()).length > 84);
      await pruneAtOnce();
      await ended(start({ thread: 'large' }));
      expect(JSON.stringify(requests.at(-1).messages).length).toBeGreaterThan(5_000_000);

      const { dataConverter } = await resolveConnection(settings);
      const query = `WorkflowId IN ('${run.id}', '${threadWorkflowId('large')}')`;
      const histories = client.temporal.workflow.list({ query }).intoHistories();
      const replays = await all(
        Worker.runReplayHistories({ ...workflowCode(dataConverter), dataConverter }, histories),
      );
      expect(replays.length).toBeGreaterThan(2);
      expect(replays.filter(({ error }) => error)).toEqual([]);
    });

    test('a client with no store gets the result, and for the events is told the setting', async () => {
      const bare = await AgentClient.connect({ ...settings, blobStore: undefined });
      expect(await bare.get(run.id).result()).toMatchObject({ output: 'Done.' });
      await expect(eventsOf(bare.get(run.id))).rejects.toThrow('HOLDFAST_BLOB_STORE');
      await bare.close();
    });

    test('a follower waits out a store that is down', async () => {
      let following;
      await whileDown(async () => {
        following = all(run.events());
        await expect(eventsOf(run)).rejects.toMatchObject({ name: 'BlobError', code: 'unavailable' });
      });
      expect((await following).at(-1)).toMatchObject({ type: 'end' });
    });

    test('can be deleted when its blobs are lost', async () => {
      for (const key of added) await place.backend.delete(key, signal);
      await expect(eventsOf(run)).rejects.toMatchObject({ name: 'BlobError', code: 'missing' });
      await client.deleteThread('large', { runs: true });
      await until(async () => !(await listed(run.id)));
    });
  });
});
