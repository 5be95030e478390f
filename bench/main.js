// Measures Holdfast beside its peers. docs/benchmark.md has the method.
const { execFile } = require('node:child_process');
const os = require('node:os');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { promisify } = require('node:util');
const { runProgram, startRig, table } = require('../test/support/rig');
const { startModel } = require('./model');
const { installPeers } = require('./peers');
const root = require('./root');
const reads = require('./scenarios/reads');
const shared = require('./scenarios/shared');
const listings = require('./scenarios/listings');
const long = require('./scenarios/long');
const threads = require('./scenarios/threads');
const wire = require('./scenarios/wire');

const { Argument, Command, InvalidArgumentError } = root('commander');

const COMPARISONS = {
  step: require('./scenarios/step'),
  throughput: require('./scenarios/throughput'),
  'first-request': threads.firstRequest,
  actions: wire.actions,
};
/** Together they take about twenty minutes. */
const BY_DEFAULT = {
  ...COMPARISONS,
  thread: threads.storage,
  open: require('./scenarios/open-calls'),
  followers: wire.followers,
  stream: require('./scenarios/stream'),
  report: require('./scenarios/report'),
};
const SCENARIOS = {
  ...BY_DEFAULT,
  history: require('./scenarios/history'),
  shared: shared.addedToStep,
  counter: shared.busyCounter,
  contention: require('./scenarios/contention'),
  fairness: require('./scenarios/fairness'),
  waiting: require('./scenarios/waiting'),
  pause: require('./scenarios/pause'),
  inbox: require('./scenarios/inbox'),
  'idle-followers': reads.idleFollowers,
  'late-reads': reads.lateReads,
  chat: require('./scenarios/chat'),
  ledger: require('./scenarios/ledger'),
  inboxes: listings.inboxes,
  terminated: listings.terminated,
  ended: listings.ended,
  effects: listings.effects,
  rehearse: require('./scenarios/rehearse'),
  long: long.oneWorker,
  turns: long.twoWorkers,
  cold: long.coldCaches,
  endurance: long.endurance,
  'endurance-local': long.localEndurance,
};
const SCENARIO_MINUTES = 60;
const BIN = path.join(__dirname, '..', root('./package.json').bin.holdfast);

/** Each scenario has a new server, so that none pays for the database of the one before. */
async function play(name, { scale, production }) {
  console.error(`Running ${name}...`);
  const rig = await startRig('bench', { production });
  const model = await startModel();
  const client = await root('holdfast/client').AgentClient.connect({ address: rig.address, taskQueue: 'bench' });
  const scaled = (size) => Math.max(2, Math.round(size * scale));
  const cli = async (...args) =>
    (await promisify(execFile)(process.execPath, [BIN, ...args], { cwd: rig.folder, maxBuffer: Infinity })).stdout;
  const giveUp = async () => {
    await sleep(SCENARIO_MINUTES * 60_000);
    throw new Error(`It did not finish in ${SCENARIO_MINUTES} minutes.`);
  };
  let report;
  try {
    report = await Promise.race([SCENARIOS[name]({ rig, model, client, cli, scaled }), giveUp()]);
    console.log(`### \`${name}\`: ${report.title}\n\n${table(report.head, report.rows)}\n`);
    return report.targets;
  } catch (error) {
    console.error(error);
    return [{ what: `Scenario ${name}`, wanted: 'finishes', measured: 'failed', met: false, failed: true }];
  } finally {
    await rig.close({ keep: !report });
    await Promise.all([client.close(), model.close()]);
  }
}

function setting() {
  const peers = require('./package.json').dependencies;
  return (
    `${os.availableParallelism()} cores (${os.cpus()[0].model}), load ${os.loadavg()[0].toFixed(1)} at the start, ` +
    `Node ${process.versions.node}. Holdfast on Temporal SDK ${root('@temporalio/worker/package.json').version}, ` +
    `\`@temporalio/openai-agents\` ${peers['@temporalio/openai-agents']}, LangChain.js ${peers.langchain}.`
  );
}

function fraction(text) {
  if (Number(text) > 0 && Number(text) <= 1) return Number(text);
  throw new InvalidArgumentError('Expected a number above 0 and at most 1.');
}

const program = new Command('npm run bench --')
  .addArgument(
    new Argument('[scenarios...]', `default: ${Object.keys(BY_DEFAULT).join(' ')}`).choices(Object.keys(SCENARIOS)),
  )
  .option('--all', 'run every scenario, which takes about two hours')
  .option('--check', 'exit with 1 when a target is missed')
  .option('--production', 'use Temporal on PostgreSQL, with the settings of deploy/, and not the embedded server')
  .option('--scale <fraction>', 'shrink the work, to try the benchmark out', fraction, 1);

runProgram(program, async (named, { all, check, scale, production }) => {
  const names = named.length > 0 ? named : Object.keys(all ? SCENARIOS : BY_DEFAULT);
  if (names.some((name) => name in COMPARISONS || name === 'history')) installPeers();
  const server = production ? 'Temporal on PostgreSQL.' : 'The embedded server.';
  console.log(`${setting()} ${server}${scale < 1 ? ` **Scaled to ${scale}: the targets are for full size.**` : ''}\n`);

  const targets = [];
  for (const name of names) targets.push(...(await play(name, { scale, production })));
  const rows = targets.map(({ what, wanted, measured, met }) => [what, wanted, measured, met ? 'met' : '**missed**']);
  console.log(`### Targets\n\n${table(['Measure', 'Target', 'Measured', 'Result'], rows)}`);
  return targets.every(({ met, failed }) => met || !(check || failed));
});
