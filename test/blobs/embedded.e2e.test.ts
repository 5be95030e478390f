import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { useCli } from '../support/cli';
import { startModelServer, text } from '../support/model-server';

const folder = useCli();
const PNG = Buffer.concat([Buffer.from('89504e470d0a1a0a', 'hex'), randomBytes(1_000_000)]);

test('the embedded server keeps blobs in its folder with no set-up, and `prune` deletes the old and unused', async () => {
  const models = await startModelServer();
  const { name } = models.add([text('A cat.')]);
  const env = { TEMPORAL_ADDRESS: '', OPENAI_BASE_URL: models.url, OPENAI_API_KEY: 'sk-test-key', OPENAI_MODEL: name };
  const cli = folder({ 'cat.png': PNG }, env);
  const server = cli.start('server');
  try {
    await server.shows(/127\.0\.0\.1:\d+/);
    expect(await cli.json('run', 'What is it?', '--file', 'cat.png', '--thread', 'chat')).toMatchObject({
      output: 'A cat.',
    });
    const store = path.join(cli.dir, '.holdfast/blobs');
    const files = () =>
      fs
        .readdirSync(path.join(store, 'default'), { recursive: true })
        .map((each) => path.join(store, 'default', each))
        .filter((file) => fs.statSync(file).isFile());
    const [used, ...others] = files();
    expect(others).toEqual([]);

    const [unused, recent] = ['0', '1'].map((digit) => path.join(path.dirname(used), digit.repeat(64)));
    for (const file of [unused, recent]) fs.writeFileSync(file, 'bytes');
    for (const file of [used, unused]) fs.utimesSync(file, new Date(0), new Date(0));
    expect(await cli.json('prune', '--dry-run')).toEqual({ pruned: 1, bytes: 5, kept: 2 });
    for (const command of ['prune', 'delete-thread chat --runs']) {
      const refused = await cli.shell(`HOLDFAST_BLOB_STORE="${store}" holdfast ${command}`);
      expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('TEMPORAL_ADDRESS') });
    }
    expect(files()).toHaveLength(3);
    // As release 0.2.0 left it.
    fs.rmSync(path.join(store, '.servers'), { recursive: true });
    expect((await cli.run('prune')).stdout).toMatch(/^Deleted 1 blob /);
    expect(files().sort()).toEqual([used, recent].sort());
  } finally {
    await Promise.all([server.kill('SIGINT'), models.close()]);
  }
});
