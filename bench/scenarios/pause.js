const { setTimeout: sleep } = require('node:timers/promises');
const { startWire } = require('../../test/support/wire');
const { checkAnswer, newJob, startContender, startContenders } = require('../contenders');
const { atMost, figure, inRounds, median, ratioByRound, timed, under } = require('../measure');
const root = require('../root');
const { taskOf, TOOL } = require('../work');

const KINDS = ['write', 'uncheckedWrite'];
const WARM_UP_RUNS = 3;
const ROUNDS = 15;
const limit = root('p-limit')(50);

async function timesOfWrite(stage, steps) {
  const contenders = await startContenders(stage, KINDS);
  const measure = async ({ run }) => (await timed(() => run(newJob(steps, 2_000)))) / steps;
  for (const each of contenders) for (let run = 0; run < WARM_UP_RUNS; run++) await measure(each);
  const samples = await inRounds(contenders, measure, stage.scaled(ROUNDS));
  for (const each of contenders) each.kill('SIGKILL');
  return samples;
}

async function actionsOfRun(stage, kind, steps) {
  const wire = await startWire(stage.rig.address);
  const contender = await startContender(stage, kind, { address: wire.address, taskQueue: `${kind}-counted` });
  await contender.run(newJob(1, 2_000));
  wire.reset();
  await contender.run(newJob(steps, 2_000));
  const { actions } = wire;
  contender.kill('SIGKILL');
  await wire.close();
  return actions;
}

async function holdAndResume(stage) {
  const { client } = stage;
  const jobs = Array.from({ length: stage.scaled(1_000) }, () => newJob(1, 2_000));
  await startContender(stage, 'write', { name: 'held', taskQueue: client.taskQueue });
  await client.pause({ tool: TOOL.name });
  await Promise.all(jobs.map((job) => limit(() => client.start('reader', taskOf(job), { id: job.id }))));
  while ((await client.waiting()).length < jobs.length) await sleep(1_000);

  // A second pause has all the held runs to look through for calls in flight.
  const pauseMs = await timed(() => stage.cli('pause', '--tool', 'another'));
  const resumeMs = await timed(async () => {
    await stage.cli('unpause', '--tool', TOOL.name);
    const finish = async (job) => checkAnswer(job, (await client.get(job.id).result()).output);
    await Promise.all(jobs.map((job) => limit(finish, job)));
  });
  const perSecond = new Map();
  for (const { id } of jobs) {
    const { events } = await client.temporal.workflow.getHandle(id).fetchHistory();
    const second = String(events.findLast(isTool).eventTime.seconds);
    perSecond.set(second, (perSecond.get(second) ?? 0) + 1);
  }
  return { held: jobs.length, pauseMs, resumeMs, peak: Math.max(...perSecond.values()) };
}

const isTool = (event) => event.activityTaskScheduledEventAttributes?.activityType.name === 'holdfast.tool';

module.exports = async (stage) => {
  const steps = stage.scaled(20);
  const times = await timesOfWrite(stage, steps);
  const actions = [];
  for (const kind of KINDS) actions.push(await actionsOfRun(stage, kind, steps));
  const { held, pauseMs, resumeMs, peak } = await holdAndResume(stage);
  return {
    title: `What the check for pauses adds to ${steps} writes, and ${figure(held)} held calls`,
    head: ['Measure', 'Holdfast', 'Without the check'],
    rows: [
      ['A step with a write, ms', ...KINDS.map((kind) => figure(median(times[kind]), 1))],
      ['Temporal Cloud actions of the run', ...actions],
      ['`holdfast pause` beside the held calls, s', figure(pauseMs / 1_000, 1), ''],
      ['From `holdfast unpause` until all have finished, s', figure(resumeMs / 1_000, 1), ''],
      ['Most calls that resume in one second', peak, ''],
    ],
    targets: [
      atMost('Pause: a write, × without the check', ratioByRound(times.write, times.uncheckedWrite), 1.05),
      atMost('Pause: actions that the check adds', actions[0] - actions[1], 0, 0),
      under('Pause: `holdfast pause`, s', pauseMs / 1_000, 10, 1),
      atMost('Pause: calls that resume in one second', peak, 100, 0),
    ],
  };
};
