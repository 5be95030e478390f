import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';

const root = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-executable-'));
afterAll(() => fs.rmSync(root, { recursive: true, force: true }));

const LOOKUP = `require(${JSON.stringify(require.resolve('../../dist/embedded'))})
  .temporalExecutable(console.error).then(console.log, (error) => console.log(error.message))`;
const INSTALL = `/bin/mkdir -p "$5/bin" && printf '#!/bin/sh\\n' > "$5/bin/temporal" && /bin/chmod +x "$5/bin/temporal"`;

/** A user with an empty cache. The stand-in for micromamba keeps every lookup from downloading anything. */
function newUser(micromamba = INSTALL) {
  const home = fs.mkdtempSync(path.join(root, 'user-'));
  const program = (name, body = '') => {
    fs.writeFileSync(path.join(home, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
    return path.join(home, name);
  };
  program('micromamba', `echo "$@" >> "$HOME/installs"\n${micromamba}`);
  const env = { HOME: home, PATH: home };
  const lookUp = async (settings = {}) => {
    const options = { env: { ...env, ...settings }, cwd: home };
    const { stdout, stderr } = await promisify(execFile)(process.execPath, ['-e', LOOKUP], options);
    return { answer: stdout.trim(), progress: stderr };
  };
  const installs = () => fs.readFileSync(path.join(home, 'installs'), 'utf8').trim().split('\n');
  return { home, env, program, lookUp, installs };
}

test('the setting comes before PATH, and PATH before the cache', async () => {
  const { program, lookUp } = newUser();
  expect((await lookUp()).answer).toMatch(/holdfast\/temporal-1\.7\.0$/);
  const onPath = program('temporal');
  const named = program('my-temporal');
  expect(await lookUp()).toEqual({ answer: onPath, progress: '' });
  expect(await lookUp({ HOLDFAST_TEMPORAL_PATH: named })).toEqual({ answer: named, progress: '' });
});

test('a setting that names no executable is an error', async () => {
  const { home, lookUp } = newUser();
  expect((await lookUp({ HOLDFAST_TEMPORAL_PATH: home })).answer).toContain(`"${home}", which is not an executable`);
});

test('two processes install once, from conda-forge alone, and say so', async () => {
  const { lookUp, installs } = newUser(`/bin/sleep 0.5; ${INSTALL}`);
  const [first, second] = await Promise.all([lookUp(), lookUp()]);
  expect(second.answer).toBe(first.answer);
  expect(first.progress + second.progress).toContain('Installing Temporal 1.7.0 from conda-forge');
  expect(await lookUp()).toEqual({ answer: first.answer, progress: '' });
  expect(installs()).toEqual([
    expect.stringMatching(/--override-channels --channel conda-forge temporalio-cli=1.7.0$/),
  ]);
});

test('an install that was killed is done again and cleared away', async () => {
  const { env, program, lookUp } = newUser(`${INSTALL}; kill -9 $PPID`);
  expect(await once(spawn(process.execPath, ['-e', LOOKUP], { env }), 'exit')).toEqual([null, 'SIGKILL']);
  program('micromamba', INSTALL);
  const { answer } = await lookUp();
  expect(fs.readdirSync(path.dirname(answer))).toEqual(['temporal-1.7.0']);
});

test('a failed install gives its cause and the other ways to get a server', async () => {
  const { answer } = await newUser('echo "no route to the channel" >&2; exit 1').lookUp();
  expect(answer).toMatch(
    /Could not install Temporal.*no route to the channel.*HOLDFAST_TEMPORAL_PATH.*TEMPORAL_ADDRESS/s,
  );
});
