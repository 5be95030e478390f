import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';

const root = path.join(__dirname, '../..');

test("the README shows the report that the demo's rehearsal prints", async () => {
  const command = [path.join(root, 'dist/cli/main.js'), 'demo', '--rehearse'];
  const { stdout } = await promisify(execFile)(process.execPath, command, {
    env: { ...process.env, FORCE_COLOR: '0' },
  });
  expect(stdout).toContain('refund: 1 more call, +$410.00');
  expect(fs.readFileSync(path.join(root, 'README.md'), 'utf8')).toContain(stdout);
}, 60_000);
