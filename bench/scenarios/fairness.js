const { checkAnswer, newJob, startContender } = require('../contenders');
const { atMost, figure, timed } = require('../measure');
const root = require('../root');
const { taskOf } = require('../work');

const { AgentClient } = root('holdfast/client');
const limit = root('p-limit')(50);
const STEPS = 2;

/** One tenant's runs queue up with no worker. When a worker has begun on them, another tenant starts one run. */
async function behindBacklog(stage, taskQueue, backlog, priorityOf) {
  const client = new AgentClient(stage.client.temporal, { taskQueue });
  const worker = await startContender(stage, 'holdfast', { taskQueue, standBy: true });
  const start = (job, tenant) => client.start('reader', taskOf(job), { id: job.id, priority: priorityOf(tenant) });
  const finish = async (job) => checkAnswer(job, (await client.get(job.id).result()).output);
  const timeOfQuietRun = (job = newJob(STEPS, 2_000)) => timed(() => start(job, 'quiet').then(() => finish(job)));

  const jobs = Array.from({ length: backlog }, () => newJob(STEPS, 2_000));
  let answered = 0;
  const hasBegun = new Promise((resolve) => {
    for (const { id } of jobs) stage.model.watch(id, ({ step }) => (step === STEPS ? answered++ : resolve()));
  });
  await Promise.all(jobs.map((job) => limit(start, job, 'busy')));

  let quietMs, ahead;
  const backlogMs = await timed(async () => {
    await worker.call('takeOver');
    await hasBegun;
    quietMs = await timeOfQuietRun();
    ahead = answered;
    await Promise.all(jobs.map((job) => limit(finish, job)));
  });
  const idleMs = await timeOfQuietRun();
  await worker.call('drain');
  return { quietMs, ahead, backlogMs, idleMs };
}

module.exports = async (stage) => {
  const backlog = stage.scaled(500);
  const fair = await behindBacklog(stage, 'fair', backlog, (tenant) => ({ fairnessKey: tenant }));
  const control = await behindBacklog(stage, 'control', backlog, () => undefined);
  const row = (title, { quietMs, ahead, backlogMs, idleMs }) => [
    title,
    figure(quietMs / 1_000, 1),
    figure(ahead),
    figure(backlogMs / 1_000, 1),
    figure(idleMs / 1_000, 1),
  ];
  return {
    title: `One tenant's run behind another's ${figure(backlog)}`,
    head: ['Runs', 'Its run, s', 'Queued runs that end before it', 'The whole backlog, s', 'Its run when idle, s'],
    rows: [row('With fairness keys', fair), row('With none', control)],
    targets: [atMost('Fairness: time behind a backlog, × with no key', fair.quietMs / control.quietMs, 0.25)],
  };
};
