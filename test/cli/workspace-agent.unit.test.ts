// What the built-in agent is told.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { settingsOf, workspaceAgent, workspaceAgentName } from '../../src/cli/session/workspace-agent';
import { workspaceInstructions } from '../../src/cli/session/workspace-instructions';

const start = process.cwd();
let dir, warnings;
beforeEach(() => {
  dir = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-rules-')));
  process.chdir(dir);
  warnings = '';
  jest.spyOn(process.stderr, 'write').mockImplementation((text) => Boolean((warnings += text)));
});
afterEach(() => {
  jest.restoreAllMocks();
  process.chdir(start);
  fs.rmSync(dir, { recursive: true });
});

const withRules = (content) => (fs.writeFileSync('AGENTS.md', content), workspaceInstructions());

test('it knows its folder, system and date, and may make 200 model calls', async () => {
  const instructions = await workspaceInstructions();
  expect(instructions).toContain(`Folder: ${dir}\nSystem: `);
  expect(instructions).toContain(`${os.machine()}\nDate: ${new Date().toLocaleDateString('sv')}`);
  expect(instructions).not.toContain('AGENTS.md');
  expect(workspaceAgent('workspace:m').limits.modelCalls).toBe(200);
});

test('AGENTS.md is read afresh, and the same with a byte order mark and CRLF', async () => {
  const clean = await withRules('Use tabs.\nTest first.\n');
  expect(clean).toMatch(/Use tabs\.\nTest first\.$/);
  expect(await withRules('\uFEFFUse tabs.\r\nTest first.\r\n')).toBe(clean);
  expect(warnings).toBe('');
});

test('a long AGENTS.md is cut between characters, and both the model and the user are told', async () => {
  expect(await withRules(`x${'é'.repeat(50_000)}`)).toMatch(/xé{15999}\n\[Cut here/);
  expect(warnings).toMatch(/^.*first 32000 bytes.*\n$/);
});

test('an AGENTS.md is read as Windows saves it, and a binary one is left out with one warning', async () => {
  expect(await withRules(Buffer.from('\uFEFFSay café.', 'utf16le'))).toMatch(/\nSay café\.$/);
  expect(await withRules(Buffer.from('Say café.', 'latin1'))).toMatch(/\nSay café\.$/);
  await withRules(Buffer.from([1, 0, 0, 2]));
  expect(await workspaceInstructions()).not.toContain('AGENTS.md');
  expect(warnings.match(/Save it as UTF-8/g)).toHaveLength(1);
});

test('a link named AGENTS.md is followed within the folder, and not to a secret', async () => {
  fs.writeFileSync('RULES.md', 'Use tabs.');
  fs.writeFileSync('.env', 'PASSWORD=quince');
  fs.symlinkSync('RULES.md', 'AGENTS.md');
  expect(await workspaceInstructions()).toContain('Use tabs.');
  fs.rmSync('AGENTS.md');
  fs.symlinkSync('.env', 'AGENTS.md');
  expect(await workspaceInstructions()).not.toContain('quince');
  expect(warnings).toContain('AGENTS.md is left out');
});

test.each([
  { model: 'm', sandbox: undefined, allowNetwork: false },
  { model: 'qwen3:8b', sandbox: false, allowNetwork: false },
  { model: 'a+sandbox:b', api: 'chat', sandbox: true, allowNetwork: false },
  { model: 'm', sandbox: true, allowNetwork: true },
])('its name keeps %j for a later command', (settings) => {
  expect(settingsOf(workspaceAgentName(settings))).toEqual(settings);
});
