const { setTimeout: sleep } = require('node:timers/promises');
const { newJob, startContenders } = require('../contenders');
const { figure, inRounds, median, range, timed, under } = require('../measure');
const root = require('../root');

const WARM_UP_RUNS = 2;
const RUNS_AT_ONCE = 30;

/** A feature that was never used must not count as a cheap one. */
async function checkUsed({ temporal }, workflowType, least) {
  for (let tries = 0; tries < 30; tries++, await sleep(1_000)) {
    if ((await temporal.workflow.count(`WorkflowType = '${workflowType}'`)).count >= least) return;
  }
  throw new Error(`Expected at least ${least} workflows of type ${workflowType}.`);
}

async function addedToStep(stage) {
  const steps = stage.scaled(20);
  const contenders = await startContenders(stage, ['write', 'sharedKey', 'quota', 'writeBudget']);
  const measure = async ({ run }) => (await timed(() => run(newJob(steps, 2_000)))) / steps;
  for (const each of contenders) for (let run = 0; run < WARM_UP_RUNS; run++) await measure(each);

  const samples = await inRounds(contenders, measure);
  await checkUsed(stage.client, 'agentKey', steps * (WARM_UP_RUNS + samples.sharedKey.length));
  await checkUsed(stage.client, 'agentCounter', 2);
  const plain = median(samples.write);
  const added = (name) => median(samples[name]) - plain;
  return {
    title: `What shared state adds to each of ${steps} steps`,
    head: ['Step', 'ms a step', 'Range', 'Added, ms', 'Added, in plain steps'],
    rows: contenders.map(({ name, title }) => [
      title,
      figure(median(samples[name]), 1),
      range(samples[name], 1),
      figure(added(name), 1),
      figure(added(name) / plain, 2),
    ]),
    targets: [
      under('A shared key adds, in plain steps', added('sharedKey') / plain, 1),
      under('A quota adds, in plain steps', added('quota') / plain, 1),
      under('A budget adds, in plain steps', added('writeBudget') / plain, 1),
    ],
  };
}

/** Short runs are the hardest case for a counter, since each takes a lease and gives it back. */
async function busyCounter(stage) {
  const runs = stage.scaled(120);
  const contenders = await startContenders(stage, ['noBudget', 'ownBudgets', 'oneBudget']);
  const limit = root('p-limit')(RUNS_AT_ONCE);
  const measure = async ({ run }, length = runs) => {
    const ms = await timed(() => Promise.all(Array.from({ length }, () => limit(run, newJob(1, 2_000)))));
    return (length * 1_000) / ms;
  };
  for (const each of contenders) await measure(each, Math.min(runs, RUNS_AT_ONCE));

  const samples = await inRounds(contenders, measure);
  await checkUsed(stage.client, 'agentCounter', runs * samples.ownBudgets.length + 1);
  return {
    title: `${runs} runs of one step, ${RUNS_AT_ONCE} at once`,
    head: ['Budget', 'Runs a second', 'Range', '× no budget'],
    rows: contenders.map(({ name, title }) => [
      title,
      figure(median(samples[name]), 1),
      range(samples[name], 1),
      figure(median(samples[name]) / median(samples.noBudget), 2),
    ]),
    targets: [
      under(
        'One counter: time a run, × a counter for each run',
        median(samples.ownBudgets) / median(samples.oneBudget),
        1.25,
      ),
    ],
  };
}

module.exports = { addedToStep, busyCounter };
