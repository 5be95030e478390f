// Follows the tutorial and the guide to schedules, with the files and the commands that the pages show.
import fs from 'node:fs';
import path from 'node:path';
import { launchBrowser } from '../support/browser';
import { useCli } from '../support/cli';
import { until } from '../support/harness';

const root = path.join(__dirname, '../..');
const folder = useCli();

function blocksOf(page, fromHeading = '') {
  const whole = fs.readFileSync(path.join(root, 'docs', page), 'utf8');
  const text = whole.slice(whole.indexOf(fromHeading));
  const blocks = (language) =>
    [...text.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, 'gm'))].map(([, code]) => code);
  return {
    files: Object.fromEntries(blocks('ts').map((code) => [code.match(/^\/\/ (\S+)/)[1], code])),
    commands: blocks('sh').flatMap((code) => code.trim().split('\n')),
    outputs: blocks('text').map((code) => code.trim()),
  };
}

/** A project with this checkout linked in. `test/e2e/package.test.ts` tests a real install. */
function project(files) {
  const home = folder({ 'package.json': '{ "type": "module" }', ...files });
  const links = {
    holdfast: root,
    zod: path.join(root, 'node_modules/zod'),
    '.bin/holdfast': path.join(root, 'dist/cli/main.js'),
    '.bin/jiti': path.join(root, 'node_modules/.bin/jiti'),
  };
  fs.mkdirSync(path.join(home.dir, 'node_modules/.bin'), { recursive: true });
  for (const [name, target] of Object.entries(links)) fs.symlinkSync(target, path.join(home.dir, 'node_modules', name));
  return { ...home, sh: (command) => home.shell(command.replace('npx ', 'node node_modules/.bin/')) };
}

const tutorial = blocksOf('tutorial.md');

test('the tutorial: a refund is paid once, survives a kill, is approved in the console and is tested', async () => {
  const { sh, start, read } = project(tutorial.files);
  const [run, crash, resume, detach, serve, show, runTests, ...otherCommands] = tutorial.commands.filter((each) =>
    each.includes('npx'),
  );
  const [answer, resumed, card, story, passed, ...otherOutputs] = tutorial.outputs;
  expect([...otherCommands, ...otherOutputs]).toEqual([]);
  const paid = () => read('refunds.csv').match(/^\d+,\d+/gm);

  expect(await sh(run)).toMatchObject({ code: 0, stdout: `${answer}\n` });
  expect(await sh(run)).toMatchObject({ code: 0, stdout: `${answer}\n` });
  expect(paid()).toEqual(['1,900']);

  expect(await sh(`${crash}; echo $?`)).toMatchObject({ stdout: '137\n' });
  expect(await sh(resume)).toMatchObject({ code: 0, stdout: expect.stringContaining(resumed) });
  expect(paid()).toEqual(['1,900', '2,2400']);

  expect(await sh(detach)).toMatchObject({ code: 0 });
  const server = start(...serve.split(' ').slice(2));
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage();
    await page.goto((await server.shows(/Console +(\S+)/))[1]);
    await page.getByText(card).waitFor();
    expect(paid()).toHaveLength(2);
    await page.getByRole('button', { name: 'Approve', exact: true }).click();
    await until(async () => (await sh(show)).stdout.includes(story), 60_000);
  } finally {
    await Promise.all([browser.close(), server.kill('SIGINT')]);
  }

  expect(await sh(runTests)).toMatchObject({ code: 0, stdout: expect.stringContaining(passed) });
  expect(paid()).toEqual(['1,900', '2,2400', '3,7900']);
}, 300_000);

test('the guide to schedules: the schedule starts a run, which list finds by its label', async () => {
  const { files, commands } = blocksOf('client.md', '## Run on a schedule');
  const { sh, start } = project({ ...tutorial.files, ...files });
  const worker = start('worker');
  await worker.shows(/Serving/);

  for (const script of Object.keys(files)) expect(await sh(`npx jiti ${script}`)).toMatchObject({ code: 0 });
  const listed = /^digest-\d{4}-\S+Z +support +completed .* Sum up the open tickets/m;
  await until(async () => listed.test((await sh(commands[0])).stdout), 60_000);
  expect(await worker.kill('SIGINT')).toMatchObject({ code: 0 });
}, 180_000);
