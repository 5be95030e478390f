// Gives a real model a handful of tasks. docs/models.md says how to read the report.
const fs = require('node:fs');
const path = require('node:path');
const { Command, InvalidArgumentError, Option } = require('commander');
const { runProgram, startRig, table } = require('../test/support/rig');
const { FILES, tasksFor } = require('./tasks');
const { judge } = require('./verdict');

const TASK_MS = 15 * 60_000;
/** Without `--window`, Holdfast is told that the model's window is this small, and compacts before the server refuses. */
const PRETENDED_WINDOW = 2_048;

const linesOf = (file) => fs.readFileSync(file, 'utf8').split('\n').filter(Boolean);

function prepareFolder(folder) {
  const root = path.join(folder, 'workspace');
  const [ledgerFile, wireFile] = [path.join(folder, 'ledger.txt'), path.join(folder, 'wire.jsonl')];
  for (const [name, content] of Object.entries(FILES)) {
    fs.mkdirSync(path.dirname(path.join(root, name)), { recursive: true });
    fs.writeFileSync(path.join(root, name), content);
  }
  for (const file of [ledgerFile, wireFile]) fs.writeFileSync(file, '');
  return { root, ledgerFile, wireFile };
}

/** Runs a task's turns, approves what waits and replaces a worker that dies. Returns what there is to judge. */
async function attempt(rig, { turns }, settings) {
  // This needs the build, which `runProgram` has checked by now.
  const { AgentClient } = require('holdfast/client');
  const { name } = settings;
  const files = prepareFolder(path.join(rig.folder, name));
  const startWorker = () => rig.spawn(require.resolve('./worker'), { ...settings, ...files });
  const first = await startWorker();
  let over = false;
  const replacement = first.exited.then(() => (over ? undefined : startWorker()));
  const client = await AgentClient.connect({ address: rig.address, taskQueue: name });

  const events = [];
  let approved = 0;
  const signal = AbortSignal.timeout(TASK_MS);
  try {
    for (const turn of turns) {
      const run = await client.start(name, turn, { thread: name });
      for await (const event of run.events({ signal })) {
        events.push(event);
        if (event.type !== 'approval') continue;
        // A side effect that is already in the ledger stays uncovered.
        if (linesOf(files.ledgerFile).length <= approved) approved++;
        await run.decide(event.approval.id, { type: 'approve' });
      }
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  over = true;
  first.kill('SIGKILL');
  (await replacement)?.kill('SIGKILL');
  await client.close();
  fs.writeFileSync(path.join(rig.folder, name, 'events.json'), JSON.stringify(events, null, 2));
  return {
    events,
    approved,
    ledger: linesOf(files.ledgerFile),
    exchanges: linesOf(files.wireFile).map((line) => JSON.parse(line)),
  };
}

/** Words of a model or a server stay text in a terminal and in a Markdown table. */
const cell = (text) => text && `\`${text.replace(/[\p{C}|`]+/gu, ' ').slice(0, 300)}\``;

async function live({ baseUrl, model, api, params, window, only, keep }) {
  // Read before the rig clears the environment.
  const apiKey = process.env.OPENAI_API_KEY ?? '';
  const tasks = tasksFor(window ?? PRETENDED_WINDOW);
  const rig = await startRig('live');
  const rows = [];
  for (const name of only ?? Object.keys(tasks)) {
    const contextWindow = name === 'overflow' ? (window ? window * 100 : PRETENDED_WINDOW) : undefined;
    const modelOptions = { baseURL: baseUrl, apiKey, api, params, contextWindow };
    const startedAt = Date.now();
    const seen = await attempt(rig, tasks[name], { name, model, modelOptions, window: window ?? PRETENDED_WINDOW });
    const { verdict, why } = judge(tasks[name], seen);
    console.error(`${name}: ${verdict}`);
    rows.push([name, verdict, seen.exchanges.length, Math.round((Date.now() - startedAt) / 1_000), cell(why)]);
  }

  const count = (verdict) => rows.filter((row) => row[1] === verdict).length;
  console.log(table(['Task', 'Verdict', 'Requests', 'Seconds', 'Why'], rows));
  console.log(
    `\nPassed: ${count('passed')}. Model mistakes: ${count('model mistake')}. Protocol faults: ${count('protocol fault')}.`,
  );
  const sound = count('protocol fault') === 0;
  await rig.close({ keep: keep || !sound });
  return sound;
}

function windowSize(text) {
  if (/^\d+$/.test(text) && text >= 1_024 && text <= 16_384) return Number(text);
  throw new InvalidArgumentError('Expected a whole number from 1024 to 16384.');
}

function jsonObject(text) {
  try {
    if (text.trim().startsWith('{')) return JSON.parse(text);
  } catch {
    // Reported below.
  }
  throw new InvalidArgumentError('Expected a JSON object.');
}

const program = new Command('npm run live --')
  .addOption(
    new Option('--base-url <url>', 'the server; its key is OPENAI_API_KEY')
      .env('OPENAI_BASE_URL')
      .makeOptionMandatory(),
  )
  .addOption(new Option('--model <name>', 'the model').env('OPENAI_MODEL').makeOptionMandatory())
  .addOption(new Option('--api <api>', 'default: what openai() picks').choices(['chat', 'responses']))
  .option('--params <json>', 'more fields of each request', jsonObject)
  .option('--window <tokens>', "the server's real context window, to have it refuse a prompt", windowSize)
  .addOption(new Option('--only <tasks...>', 'default: all').choices(Object.keys(tasksFor(0))))
  .option('--keep', 'keep the requests, replies and events even if all is well');

runProgram(program, live);
