const { setTimeout: sleep } = require('node:timers/promises');
const { newJob, startContender } = require('../contenders');
const { atLeast, figure, inRounds, median, timed, under } = require('../measure');
const root = require('../root');
const { answerOf, taskOf } = require('../work');

const limit = root('p-limit')(50);
const SETTLE_MS = 3_000;
const IDLE_MS = 10_000;

module.exports = async (stage) => {
  const { client } = stage;
  const jobs = Array.from({ length: stage.scaled(1_000) }, () => newJob(1, 2_000));
  const worker = await startContender(stage, 'holdfast', { taskQueue: client.taskQueue, needsApproval: true });

  let approvals;
  const startMs = await timed(async () => {
    await Promise.all(jobs.map((job) => limit(() => client.start('reader', taskOf(job), { id: job.id }))));
    while ((approvals = await client.approvals()).length < jobs.length) await sleep(1_000);
  });

  await sleep(SETTLE_MS);
  const before = await worker.call('usage');
  const idleMs = await timed(() => sleep(IDLE_MS));
  const after = await worker.call('usage');
  const megabytes = Math.max(before.rss, after.rss) / 1e6;
  const cpuPercent = (100 * (after.cpuMs - before.cpuMs)) / idleMs;

  const listings = await inRounds([{ name: 'cli' }], () =>
    timed(async () => {
      const stdout = await stage.cli('approvals');
      const missing = approvals.filter(({ id }) => !stdout.includes(id));
      if (missing.length > 0) throw new Error(`\`holdfast approvals\` left out ${missing.length} approvals.`);
    }),
  );
  const listSeconds = median(listings.cli) / 1_000;

  let finished = 0;
  const approve = async ({ id, runId }) => {
    const run = client.get(runId);
    await run.decide(id, { type: 'approve', by: 'bench' });
    const { output } = await run.result().catch((error) => (console.error(error.message), {}));
    if (output === answerOf(jobs[0])) finished++;
  };
  const finishMs = await timed(() => Promise.all(approvals.map((approval) => limit(approve, approval))));

  return {
    title: `${figure(jobs.length)} runs waiting for approval`,
    head: ['Measure', 'Holdfast'],
    rows: [
      ['Until all wait, s', figure(startMs / 1_000, 1)],
      ['Worker memory while they wait, MB', figure(megabytes)],
      ['Worker processor time while they wait, % of a core', figure(cpuPercent, 1)],
      ['`holdfast approvals`, s', figure(listSeconds, 2)],
      ['Until all are approved and finished, s', figure(finishMs / 1_000, 1)],
    ],
    targets: [
      under('Waiting: worker memory, MB', megabytes, 600, 0),
      under('Waiting: worker processor time, % of a core', cpuPercent, 2, 1),
      under('Waiting: `holdfast approvals`, s', listSeconds, 3),
      atLeast('Waiting: runs that finish once approved', finished, jobs.length, 0),
    ],
  };
};
