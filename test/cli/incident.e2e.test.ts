import fs from 'node:fs';
import { join } from 'node:path';
import { useCli } from '../support/cli';
import { until } from '../support/until';

const folder = useCli();
const page = fs.readFileSync(join(__dirname, '../../docs/incident.md'), 'utf8');

test('the commands of "Handle an incident" do to the demo shop what the page says', async () => {
  const commands = [...page.matchAll(/^```sh\n([^]*?)\n```$/gm)].flatMap(([, block]) => block.split('\n'));
  const serving = folder({}, { TMPDIR: folder().dir }).start(...commands.shift().split(' ').slice(1));
  const [exports] = await serving.shows(/export .*(?=\n)/);
  const terminal = folder();
  const shell = (line) => terminal.shell(`${exports}; ${line}`);
  const json = async (line) => JSON.parse((await shell(`holdfast ${line} --json`)).stdout);
  const refunds = async () =>
    (await json('effects --tool refund')).map(({ args, status }) => `${args.orderId} ${status}`).sort();
  async function next(start, { more = '', code = 0 } = {}) {
    const line = commands.shift();
    expect(line).toContain(start);
    const ended = await shell(line + more);
    expect(ended).toEqual({ ...ended, code });
    return ended.stdout + ended.stderr;
  }

  await next('holdfast pause');
  await next('holdfast run');
  await until(async () => /paused/i.test((await shell('holdfast show second-mug')).stdout), 60_000);
  expect(await next('holdfast pauses')).toContain('Refunds are paid without a photo.');

  expect(await next('holdfast effects')).toMatch(/1041[^]*1051|1051[^]*1041/);
  await next('--csv');
  expect(terminal.read('refunds.csv').trim().split('\n')).toHaveLength(4);
  expect(await refunds()).toEqual(['1041 done', '1043 unknown', '1051 done']);

  // There is no terminal to ask at. The exit code says that one refund is unknown.
  expect(await next('--undo', { more: ' --yes', code: 1 })).toMatch(/36\.00|3,?600/);

  await next('echo');
  await next('holdfast unpause');
  expect(await next('holdfast run')).toContain('Please send a photo of order 1051');
  expect((await shell('holdfast resume second-mug --no-worker')).stdout).toContain('I have not done it');
  expect(await refunds()).toEqual(['1041 undone', '1043 unknown', '1051 undone']);
  expect(commands).toEqual([]);
  await serving.kill('SIGINT');
});
