const { setTimeout: sleep } = require('node:timers/promises');
const { newJob, startContender } = require('../contenders');
const { atMost, figure, inRounds, median, range, sum, timed } = require('../measure');
const root = require('../root');

const limit = root('p-limit')(30);

module.exports = async (stage) => {
  const runs = stage.scaled(1_000);
  const worker = await startContender(stage, 'holdfast');
  await Promise.all(Array.from({ length: runs }, () => limit(worker.run, newJob(1, 2_000))));
  worker.kill('SIGKILL');
  const ended = `WorkflowType = 'agentRun' AND ExecutionStatus = 'Completed'`;
  while ((await stage.client.temporal.workflow.count(ended)).count < runs) await sleep(500);

  const samples = await inRounds([{ name: 'report' }], () =>
    timed(async () => {
      const { endings, costByModel } = JSON.parse(await stage.cli('report', '--json'));
      const isWhole = sum(endings.map((row) => row.runs)) === runs && costByModel[0].calls === 2 * runs;
      if (!isWhole) throw new Error('`holdfast report` left out runs or model calls.');
    }),
  );
  const seconds = samples.report.map((ms) => ms / 1_000);
  return {
    title: `\`holdfast report\` over ${figure(runs)} runs of one step`,
    head: ['Command', 'Seconds', 'Range'],
    rows: [['`holdfast report`', figure(median(seconds), 2), range(seconds, 2)]],
    targets: [atMost('`holdfast report`, s', median(seconds), 3)],
  };
};
