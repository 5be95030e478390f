// Times a warm `holdfast run` from the command's start to its first request, beside another build if one is given.
const { execFile } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { promisify } = require('node:util');
const { startModelServer, text } = require('../test/support/model-server');
const { buildRelease } = require('../test/support/release');
const { runProgram, table } = require('../test/support/rig');
const { atMost, figure, median, range } = require('./measure');

const { Command } = require('./root')('commander');

const AGENTS = `import { defineAgent, defineTool, openai } from 'holdfast';
import { z } from 'zod';

const look = defineTool({ name: 'look', description: 'Looks.', input: z.object({}), effect: 'read', run: () => 'Seen.' });
export default defineAgent({ name: 'main', instructions: 'Help.', model: openai('instant'), tools: [look] });
`;
const FOLDERS = { 'The built-in agent': {}, 'An agents file': { 'agents.ts': AGENTS } };
const FOREIGN_SETTING = /^(TEMPORAL_|OPENAI_|HOLDFAST_(?!TEMPORAL_PATH))/;

/** A function that runs the command of `checkout` in a new folder, each time the same, and gives the milliseconds. */
function timerOf(checkout, files, { scratch, model, url }) {
  const cwd = fs.mkdtempSync(path.join(scratch, 'folder-'));
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(path.join(cwd, name), content);
  const own = Object.entries(process.env).filter(([name]) => !FOREIGN_SETTING.test(name));
  const env = { ...Object.fromEntries(own), OPENAI_BASE_URL: url, OPENAI_MODEL: model.name };
  return async () => {
    const [first, start] = [model.requests.length, Date.now()];
    await promisify(execFile)(process.execPath, [path.join(checkout, 'dist/cli/main.js'), 'run', 'Go.'], { cwd, env });
    return model.requests[first].at - start;
  };
}

/** Samples by build. The builds take turns, after a first run that makes the database and fills the caches. */
async function compare(timers, rounds) {
  const samples = timers.map(() => []);
  for (const time of timers) await time();
  for (let round = 0; round < rounds; round++) {
    for (const [index, time] of timers.entries()) samples[index].push(await time());
  }
  return samples;
}

function checkoutOf(other, scratch) {
  if (fs.existsSync(other)) return path.resolve(other);
  const checkout = fs.mkdtempSync(path.join(scratch, 'release-'));
  buildRelease(other, checkout);
  return checkout;
}

const program = new Command('node bench/start.js')
  .argument('[other]', 'a built checkout, or a release of test/e2e/releases', '0.1.0')
  .option('--rounds <n>', 'runs of each build', Number, 9)
  .option('--check', 'exit with 1 unless this build takes at most 0.9 of the time');

runProgram(program, async (other, { rounds, check }) => {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-start-'));
  const server = await startModelServer();
  const stage = { scratch, url: server.url, model: server.add([text('Done.')], 'instant') };
  try {
    const checkouts = [path.join(__dirname, '..'), checkoutOf(other, scratch)];
    const rows = [];
    const ratios = [];
    for (const [name, files] of Object.entries(FOLDERS)) {
      const timers = checkouts.map((checkout) => timerOf(checkout, files, stage));
      const samples = await compare(timers, rounds);
      const ratio = atMost(name, median(samples[0]) / median(samples[1]), 0.9);
      ratios.push(ratio);
      rows.push([name, ...samples.map((each) => `${figure(median(each))} (${range(each)})`), ratio.measured]);
    }
    console.log(table(['To the first request', 'This build, ms', `${other}, ms`, 'Ratio'], rows));
    return !check || ratios.every(({ met }) => met);
  } finally {
    await server.close();
    fs.rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
});
