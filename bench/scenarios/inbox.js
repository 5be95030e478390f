const { setTimeout: sleep } = require('node:timers/promises');
const { launchBrowser, listen } = require('../../test/support/browser');
const { newJob, startContender } = require('../contenders');
const { figure, inRounds, median, range, timed, under } = require('../measure');
const root = require('../root');
const { taskOf } = require('../work');

const limit = root('p-limit')(50);
const SETTLE_MS = 3_000;

module.exports = async (stage) => {
  const { client } = stage;
  const jobs = Array.from({ length: stage.scaled(1_000) }, () => newJob(1, 2_000));
  await startContender(stage, 'holdfast', { taskQueue: client.taskQueue, needsApproval: true });
  await Promise.all(jobs.map((job) => limit(() => client.start('reader', taskOf(job), { id: job.id }))));
  while ((await client.approvals()).length < jobs.length) await sleep(1_000);

  const { createHandler } = root('holdfast/http');
  const browser = await launchBrowser();
  const server = await listen(
    createHandler({ client, agents: [], authenticate: () => ({ id: 'bench', labels: 'all' }), authorize: () => true }),
  );
  let samples;
  try {
    await sleep(SETTLE_MS);
    samples = await inRounds([{ name: 'inbox' }], async () => {
      const page = await browser.newPage();
      const ms = await timed(async () => {
        await page.goto(server.origin);
        await page.getByText(`${figure(jobs.length)} waiting`).waitFor();
        await page.getByRole('button', { name: 'Approve' }).first().waitFor();
      });
      await page.close();
      return ms / 1_000;
    });
  } finally {
    await Promise.all([browser.close(), server.close()]);
  }

  const seconds = median(samples.inbox);
  return {
    title: `The console with ${figure(jobs.length)} approvals waiting`,
    head: ['Measure', 'Median', 'Range'],
    rows: [['From opening the page to the first card, s', figure(seconds, 2), range(samples.inbox, 2)]],
    targets: [under('Console: the inbox opens, s', seconds, 2)],
  };
};
