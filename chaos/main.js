// Runs pay into a ledger while all around them fails. docs/chaos.md says what this proves.
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { historyToJSON } = require('@temporalio/common/lib/proto-utils');
const { Command, InvalidArgumentError } = require('commander');
const { runProgram, startRig } = require('../test/support/rig');
const { audit } = require('./audit');
const { inflict, planOf, withOutages } = require('./faults');
const { startFleet } = require('./fleet');
const { watchKnown } = require('./known');
const { startModel } = require('./model');
const { printTally, tallyOf } = require('./report');

const GAP_MS = 400;
/** After the last fault, for each run to pay what it owes. */
const FINISH_MS = 300_000;

/** Each is a mistake that must end in a breach, which shows that a check can fail. */
const CONTROLS = {
  '--mislabel': 'declare the payments idempotent',
  '--impatient': 'wait out no outage',
  '--hide-doubt': 'have the tools call a 5xx a failure',
  '--start-over': 'start a new run in place of a retry',
  '--deaf': 'have the model ignore what was undone',
  '--own-key': 'send the invoice as the idempotency key',
  '--run-key': 'share no key between runs',
  '--loose-quota': 'declare a hundred times the quota',
  '--fake-undo': 'have the undo reverse nothing',
  '--unlabelled': 'give the runs no label for their tenant',
  '--wrong-pause': 'pause another tool than the one that is meant',
  '--old-build': 'run the workers on release 0.2.0',
};

async function chaos(options) {
  // These need the build, which `runProgram` has checked by now.
  const { AgentClient } = require('holdfast/client');
  const { startApprover } = require('./approver');
  const { startClerk } = require('./clerk');
  const { startOperator } = require('./operator');
  const { startResponder } = require('./responder');

  const { seed } = options;
  // A file that cannot be written should not cost a whole run. An empty one cannot be summed by mistake.
  if (options.json) fs.writeFileSync(options.json, '');
  const controls = process.argv.filter((argument) => argument in CONTROLS);
  const timeoutMs = options.toolTimeout * 1_000;
  const validMs = Math.min(timeoutMs / 2, 4_000);
  const startedAt = Date.now();
  const rig = await startRig('chaos', { production: options.production });
  const ledger = await rig.spawn(require.resolve('./ledger'), { name: 'ledger', seed, validMs });
  const model = await startModel(options);
  const settings = { ...options, ledgerUrl: await ledger.call('url'), modelUrl: model.url, timeoutMs, validMs };
  const fleet = await startFleet(rig, options.workers, settings);
  const client = await AgentClient.connect({ address: rig.address });
  const operator = await startOperator({ ...options, client, ledger, model, validMs });
  const outages = [];
  const known = watchKnown({ folder: rig.folder, client, fleet, outages, wasTerminated: operator.wasTerminated });
  const approver = startApprover({ client, ledger, known, seed, validMs });
  const clerk = startClerk({ client, ledger, known, operator, seed, validMs });
  // The workers of release 0.2.0 know of no pause.
  const responder = options.oldBuild ? undefined : startResponder({ ...options, client, ledger, operator });

  const world = { rig, fleet, ledger, model, operator, outages, timeoutMs };
  const struck = await inflict(withOutages(planOf(seed, options.faults, GAP_MS), options), world);

  await responder?.stop();
  model.takeNoMoreInvoices();
  const endings = await operator.endings(sleep(FINISH_MS, { lost: 'it was still open long after the last fault' }));
  approver.stop();
  await responder?.undoAfterTheEnd();
  // A stray request of a worker that has just woken gets its time to land.
  await sleep(validMs);
  await clerk.stop();
  const knownButFiled = await known.filed();
  const sideEffects = await responder?.list();
  fleet.dismiss();

  const entries = await ledger.call('entries');
  const findings = {
    seed,
    entries,
    endings,
    interruptions: operator.interruptions,
    told: model.told,
    takenAsPaid: model.takenAsPaid,
    shown: { model: model.shown, approver: approver.shown },
    terminated: await operator.doneByTerminated(),
    listed: clerk.listed,
    knownButFiled,
    sideEffects,
  };
  const breaches = [
    ...audit(findings),
    ...fleet.crashes.map((detail) => ({ kind: 'crashed', detail })),
    ...model.malformed.map((detail) => ({ kind: 'malformed', detail })),
  ];
  const seconds = Math.round((Date.now() - startedAt) / 1_000);
  const tally = tallyOf({
    ...findings,
    options,
    controls,
    seconds,
    struck,
    decisions: approver.decisions,
    settlements: clerk.settlements,
    waits: await operator.waits(),
    breaches,
  });
  printTally(tally);
  if (options.json) fs.writeFileSync(options.json, JSON.stringify(tally, null, 2));

  const sound = breaches.length === 0;
  const proved = struck.some(({ hit }) => hit > 0);
  if (!proved) console.error('No fault hit a payment in flight, so this proves nothing.');
  fs.writeFileSync(path.join(rig.folder, 'ledger.json'), JSON.stringify(entries, null, 2));
  fs.writeFileSync(path.join(rig.folder, 'side-effects.json'), JSON.stringify(sideEffects ?? [], null, 2));
  const keep = !sound && controls.length === 0;
  if (keep) await saveOpenHistories(client.temporal, rig.folder);
  await rig.close({ keep });
  return sound && proved;
}

/** PostgreSQL's data is not kept, and only its history can show why a workflow stands still. */
async function saveOpenHistories({ workflow }, folder) {
  for await (const { workflowId, history } of workflow.list({ query: 'ExecutionStatus = "Running"' }).intoHistories())
    fs.writeFileSync(path.join(folder, `history-${encodeURIComponent(workflowId)}.json`), historyToJSON(history));
}

const wholeNumber =
  (min, max = Infinity) =>
  (text) => {
    if (/^\d+$/.test(text) && text >= min && text <= max) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from ${min}${max < Infinity ? ` to ${max}` : ''}.`);
  };
const positive = wholeNumber(1);

const program = new Command('npm run chaos --')
  .option('--seed <n>', 'fixes the faults, the invoices and the decisions', positive, 1)
  .option('--runs <n>', 'runs at once', positive, 25)
  .option('--faults <n>', 'faults, besides the outages', positive, 60)
  .option('--outages <n>', 'of the server, and with --production of PostgreSQL in turn', wholeNumber(0), 3)
  .option('--longest-outage <seconds>', 'the shortest takes 5', wholeNumber(5, 120), 120)
  .option('--production', 'use Temporal on PostgreSQL in place of the embedded server')
  .option('--workers <n>', 'worker processes', positive, 4)
  .option('--tool-timeout <seconds>', 'of a payment', positive, 4)
  .option('--json <file>', 'also write the counts there, for chaos/sum.js to add up');
for (const [flag, mistake] of Object.entries(CONTROLS)) program.option(flag, `control: ${mistake}`);

runProgram(program, chaos);
