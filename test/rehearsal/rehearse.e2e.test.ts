import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';

import { NO_USAGE } from '../../src/protocol';

const root = path.join(__dirname, '../..');

test("the README shows the report that the demo's rehearsal prints", async () => {
  const command = [path.join(root, 'dist/cli/main.js'), 'demo', '--rehearse'];
  const { stdout } = await promisify(execFile)(process.execPath, command, {
    env: { ...process.env, FORCE_COLOR: '0' },
  });
  expect(stdout).toContain('refund: 1 more call, +$410.00');
  expect(fs.readFileSync(path.join(root, 'README.md'), 'utf8')).toContain(stdout.replace(/^In the .* now\.\n/m, ''));
}, 60_000);

test('--cases starts no server, shows recorded text as text, and fails on a change', async () => {
  const cwd = fs.mkdtempSync(path.join(tmpdir(), 'holdfast-rehearse-'));
  const call = { tool: 'pay', args: { note: '\u009b2J' } };
  const recording = {
    version: 1,
    runId: 'r',
    agent: 'clerk',
    startedAt: '2025-01-31T00:00:00.000Z',
    input: 'Go.\u001b[2J\n1 case: 1 same',
    options: {},
    steps: [
      {
        reply: { text: '', calls: [call] },
        calls: [{ ...call, id: '1.1', effect: 'write', outcome: 'done', result: 'paid' }],
      },
    ],
    ending: { status: 'completed' },
    usage: { ...NO_USAGE, modelCalls: 2 },
  };
  const agents = `import { defineAgent } from 'holdfast';
    import { scriptedModel } from 'holdfast/testing';
    export default defineAgent({ name: 'clerk', instructions: 'Refuse.', model: scriptedModel(['No.']) });`;
  fs.mkdirSync(path.join(cwd, 'cases'));
  fs.writeFileSync(path.join(cwd, 'cases/r.json'), JSON.stringify(recording));
  fs.writeFileSync(path.join(cwd, 'agents.ts'), agents);
  try {
    const command = [path.join(root, 'dist/cli/main.js'), 'rehearse', '--cases', 'cases', '--steps'];
    const env = { PATH: process.env.PATH };
    const ended = await promisify(execFile)(process.execPath, command, { cwd, env }).catch(
      (error: unknown) => error as { stdout: string; stderr: string },
    );
    expect(ended).toMatchObject({ code: 1, stderr: expect.stringContaining('about 2 model calls') as string });
    expect(ended.stdout.match(/^1 case: .*/gm)).toEqual(['1 case: 0 same, 1 changed, 0 inconclusive']);
    expect(ended.stdout.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
    expect(fs.readdirSync(cwd).sort()).toEqual(['agents.ts', 'cases']);
  } finally {
    fs.rmSync(cwd, { recursive: true });
  }
}, 30_000);
