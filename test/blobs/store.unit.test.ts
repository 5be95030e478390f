import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { ExternalStorage } from '@temporalio/common';
import { blobsOf } from '../../src/blobs';
import { storeIn } from '../../src/blobs/blobs';
import { withConfiguredStore } from '../../src/blobs/setting';
import { blobStore, encryption } from '../../src/client';

const root = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-store-'));
const connection = Connection.lazy({ address: '127.0.0.1:1' });
afterAll(async () => {
  await connection.close();
  fs.rmSync(root, { recursive: true });
});

const newFolder = () => fs.mkdtempSync(path.join(root, 'a store-'));
const newKey = () => randomBytes(32).toString('base64');
const blobsAt = (folder, base?, namespace = 'default') =>
  blobsOf(new Client({ connection, namespace, dataConverter: blobStore(folder, base) }));
const filesIn = (folder) =>
  fs.readdirSync(folder, { recursive: true }).filter((name) => fs.statSync(path.join(folder, name)).isFile());
const DATA = Buffer.from('a receipt\nof two lines');

test('the same bytes are stored once for a thread, and apart for another owner', async () => {
  const folder = newFolder();
  const blobs = blobsAt(folder);
  const first = await blobs.put(DATA, { runId: 'a', thread: 't' });
  expect(await blobs.put(DATA, { runId: 'b', thread: 't' })).toBe(first);
  expect(await blobs.put(DATA, { runId: 'b' })).not.toBe(first);
  expect(filesIn(folder)).toHaveLength(2);
  expect(await blobs.get(first)).toEqual(DATA);
});

test('no reference, namespace or owner leads out of its part of the folder', async () => {
  const folder = newFolder();
  const ref = await blobsAt(folder, {}, '..').put(DATA, { runId: '../../x' });
  expect(filesIn(folder)).toEqual([path.join('%2E%2E', ref)]);
  await expect(blobsAt(folder).get(ref)).rejects.toMatchObject({ code: 'missing' });
  await expect(blobsAt(folder).get(`../%2E%2E/${ref}`)).rejects.toThrow('not a reference');
});

test('an encrypted blob opens after a rotation, and names the key that is lacking', async () => {
  const [folder, old] = [newFolder(), newKey()];
  const ref = await blobsAt(folder, encryption([old])).put(DATA, { runId: 'a' });
  expect(await blobsAt(folder, encryption([newKey(), old])).get(ref)).toEqual(DATA);
  await expect(blobsAt(folder, encryption([newKey()])).get(ref)).rejects.toThrow('not among the keys given');
  await expect(blobsAt(folder).get(ref)).rejects.toThrow('no key was given');
});

test('a folder that is gone is an outage, and is not made again', async () => {
  const folder = newFolder();
  const blobs = blobsAt(folder);
  const ref = await blobs.put(DATA, { runId: 'a' });
  fs.renameSync(folder, `${folder}-away`);
  await expect(blobs.get(ref)).rejects.toMatchObject({ code: 'unavailable' });
  await expect(blobs.put(DATA, { runId: 'a' }, AbortSignal.timeout(50))).rejects.toMatchObject({ code: 'unavailable' });
  expect(fs.existsSync(folder)).toBe(false);
});

test('a folder that comes back during a read has lost nothing', async () => {
  const folder = newFolder();
  const blobs = blobsAt(folder);
  const ref = await blobs.put(DATA, { runId: 'a' });
  fs.renameSync(folder, `${folder}-away`);
  const check = jest
    .spyOn(fs.promises, 'access')
    .mockImplementationOnce(() => fs.promises.rename(`${folder}-away`, folder));
  expect(await blobs.get(ref)).toEqual(DATA);
  check.mockRestore();
});

test('a listing has what a write that was cut short left, and nothing that is not a blob', async () => {
  const folder = newFolder();
  const ref = await blobsAt(folder).put(DATA, { runId: 'a' });
  for (const name of [`${ref}.12345`, `${ref}.bak`, 'notes.txt'])
    fs.writeFileSync(path.join(folder, 'default', name), '');
  const keys = [];
  for await (const { key } of storeIn(blobStore(folder)).list('default')) keys.push(key);
  expect(keys.sort()).toEqual([`default/${ref}`, `default/${ref}.12345`]);
});

test("external storage of the user's own keeps its payloads", () => {
  const driver = { name: 'own', type: 'own', store: jest.fn(), retrieve: jest.fn() };
  const base = { externalStorage: new ExternalStorage({ drivers: [driver], payloadSizeThreshold: 10 }) };
  const converter = blobStore(newFolder(), base);
  expect(converter.externalStorage.payloadSizeThreshold).toBe(10);
  expect(converter.externalStorage.driverSelector({}, {})).toBe(driver);
  expect(storeIn(converter)).toBeDefined();
});

test('the option comes before the environment, and a blank setting is none', () => {
  const env = jest.replaceProperty(process, 'env', { HOLDFAST_BLOB_STORE: path.join(root, 'absent') });
  expect(storeIn(withConfiguredStore(` ${newFolder()}\r`))).toBeDefined();
  expect(() => withConfiguredStore(undefined)).toThrow(/absent is not a folder.*HOLDFAST_BLOB_STORE/);
  env.replaceValue({ HOLDFAST_BLOB_STORE: ' ' });
  expect(withConfiguredStore('')).toBeUndefined();
  env.restore();
});

test.each([
  's3://',
  's3:bucket',
  's3://id:hunter2@bucket/prefix',
  's3://bucket?secret=hunter2',
  's3://bucket?endpoint=127.0.0.1:1',
  's3://bucket?endpoint=http://id:hunter2@127.0.0.1:1',
  'gs://id:hunter2@bucket',
])('%s is refused with the right form, and is not quoted', (location) => {
  expect(() => blobStore(location)).toThrow('s3://BUCKET/PREFIX');
  expect(() => blobStore(location)).not.toThrow('hunter2');
});
