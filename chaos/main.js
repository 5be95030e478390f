// Runs pay into a ledger while workers and the server fail. docs/chaos.md says what this proves.
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { Command, InvalidArgumentError } = require('commander');
const { runProgram, startRig } = require('../test/support/rig');
const { audit } = require('./audit');
const { inflict, planOf } = require('./faults');
const { startFleet } = require('./fleet');
const { TOOLS } = require('./invoices');
const { startModel, taskOf } = require('./model');
const { printReport } = require('./report');

const GAP_MS = 1_000;
/** After the last fault, for each run to finish its invoice. */
const FINISH_MS = 120_000;

async function endingOf(run, deadline) {
  const ending = run.result().then(
    (result) => (result.status === 'completed' ? result : { lost: `it stopped for ${result.reason}` }),
    (error) => ({ lost: error.message }),
  );
  return [run.id, await Promise.race([ending, deadline])];
}

async function chaos(options) {
  // These need the build, which `runProgram` has checked by now.
  const { AgentClient } = require('holdfast/client');
  const { startApprover } = require('./approver');

  const { seed, mislabel } = options;
  const timeoutMs = options.toolTimeout * 1_000;
  const validMs = Math.min(timeoutMs / 2, 4_000);
  const startedAt = Date.now();
  const rig = await startRig('chaos');
  const ledger = await rig.spawn(require.resolve('./ledger'), { name: 'ledger', seed });
  const model = await startModel(seed);
  const settings = { ledgerUrl: await ledger.call('url'), modelUrl: model.url, timeoutMs, validMs, mislabel };
  const fleet = await startFleet(rig, options.workers, settings);
  const client = await AgentClient.connect({ address: rig.address });
  const approver = startApprover({ client, ledger, seed, validMs });

  const runs = [];
  for (let index = 0; index < options.runs; index++) {
    const id = `account-${index + 1}`;
    runs.push(client.start('payer', taskOf(id, TOOLS[index % TOOLS.length]), { id }));
  }
  const started = await Promise.all(runs);
  const struck = await inflict(planOf(seed, options.faults, GAP_MS), { rig, fleet, ledger, timeoutMs });

  model.takeNoMoreInvoices();
  const deadline = sleep(FINISH_MS + timeoutMs, { lost: 'it was still open long after the last fault' });
  const endings = new Map(await Promise.all(started.map((run) => endingOf(run, deadline))));
  approver.stop();
  // A stray request of a worker that has just woken gets its time to land.
  await sleep(validMs);
  fleet.dismiss();

  const entries = await ledger.call('entries');
  const breaches = { ...audit({ seed, entries, endings }), crashed: fleet.crashes, malformed: model.malformed };
  const seconds = Math.round((Date.now() - startedAt) / 1_000);
  printReport({
    options,
    seconds,
    struck,
    entries,
    endings,
    decisions: approver.decisions,
    told: model.told,
    breaches,
  });

  const sound = Object.values(breaches).every((found) => found.length === 0);
  const proved = struck.some(({ hit }) => hit > 0);
  if (!proved) console.error('No fault hit a payment in flight, so this proves nothing.');
  fs.writeFileSync(path.join(rig.folder, 'ledger.json'), JSON.stringify(entries, null, 2));
  await rig.close({ keep: !sound && !mislabel });
  return sound && proved;
}

function positive(text) {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number above 0.');
}

const program = new Command('npm run chaos --')
  .option('--seed <n>', 'fixes the faults, the invoices and the decisions', positive, 1)
  .option('--runs <n>', 'runs at once', positive, 200)
  .option('--faults <n>', 'faults in all', positive, 50)
  .option('--workers <n>', 'worker processes', positive, 3)
  .option('--tool-timeout <seconds>', 'of a payment', positive, 4)
  .option('--mislabel', 'declare the payments idempotent, which must end in a breach');

runProgram(program, chaos);
