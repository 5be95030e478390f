const { checkAnswer, newJob, startContender } = require('../contenders');
const { atLeast, atMost, figure, historyOf, median } = require('../measure');
const { taskOf } = require('../work');

const WINDOWS = 20;
const MAX_SLOWDOWN = 1.5;
const MAX_MEMORY_GROWTH = 1.2;

const startWorker = (stage, name, settings) =>
  startContender(stage, 'holdfast', { name, taskQueue: stage.client.taskQueue, contextWindow: 128_000, ...settings });

/** `crew.workers()` are those at work now; `crew.onWindow(n)` is called in the middle of each twentieth of the run. */
async function longRun(stage, label, crew, steps = 2_000) {
  const window = stage.scaled(steps / WINDOWS);
  const job = newJob(window * WINDOWS, 2_000);
  const times = [];
  const memory = [];
  const callsOf = {};
  let handOvers = Promise.resolve();
  const rss = async () =>
    Math.max(...(await Promise.all(crew.workers().map((w) => w.call('usage')))).map((u) => u.rss));
  stage.model.watch(job.id, ({ step, worker }) => {
    if (times[step] !== undefined) return;
    times[step] = performance.now();
    callsOf[worker] = (callsOf[worker] ?? 0) + 1;
    if (step % window !== window >> 1) return;
    handOvers = handOvers.then(async () => {
      memory.push((await rss()) / 1e6);
      await crew.onWindow?.();
    });
  });
  const run = await stage.client.start('reader', taskOf(job), { id: job.id });
  checkAnswer(job, (await run.result()).output);
  await handOvers;

  const msPerStep = (n) => (times[n * window] - times[(n - 1) * window]) / window;
  const slowdown = msPerStep(WINDOWS) / msPerStep(2);
  const quarters = [0, 1, 2, 3].map((n) => median(memory.slice((n * WINDOWS) / 4, ((n + 1) * WINDOWS) / 4)));
  const history = await historyOf(stage.client, job.id);
  const shares = Object.values(callsOf).map((calls) => calls / times.length);
  return {
    title: `One run of ${figure(job.steps)} steps of 2 KB, ${label}`,
    head: ['Measure', 'Holdfast'],
    rows: [
      [`ms a step, second ${window}`, figure(msPerStep(2), 1)],
      [`ms a step, last ${window}`, figure(msPerStep(WINDOWS), 1)],
      [`ms a step, slowest ${window}`, figure(Math.max(...memory.map((_, index) => msPerStep(index + 1))), 1)],
      ['Worker memory by quarter, MB', quarters.map((mb) => figure(mb)).join(', ')],
      ['Workers that called the model', shares.length],
      ['Executions', history.executions],
      ['History, MB', figure(history.bytes / 1e6, 1)],
    ],
    targets: [
      atMost(`Long run, ${label}: time of the last ${window} steps, × the second`, slowdown, MAX_SLOWDOWN),
      atMost(
        `Long run, ${label}: memory in the last quarter, × the second`,
        quarters[3] / quarters[1],
        MAX_MEMORY_GROWTH,
      ),
      ...(crew.targets?.(shares) ?? []),
    ],
  };
}

exports.oneWorker = async (stage) => {
  const worker = await startWorker(stage, 'worker');
  return longRun(stage, 'one worker', { workers: () => [worker] });
};

exports.endurance = async (stage) => {
  const worker = await startWorker(stage, 'worker');
  return longRun(stage, 'one worker', { workers: () => [worker] }, 20_000);
};

exports.localEndurance = async (stage) => {
  const worker = await startWorker(stage, 'worker', { local: true, localModel: true });
  return longRun(stage, 'local model and reads', { workers: () => [worker] }, 20_000);
};

exports.twoWorkers = async (stage) => {
  const workers = await Promise.all(['first', 'second'].map((name) => startWorker(stage, name, { sharing: true })));
  return longRun(stage, 'two workers', {
    workers: () => workers,
    targets: (shares) => [atLeast('Long run, two workers: share of the less busy one', 1 - Math.max(...shares), 0.25)],
  });
};

exports.coldCaches = async (stage) => {
  let started = 0;
  const standBy = () => startWorker(stage, `worker-${++started}`, { standBy: true });
  let [worker, next] = await Promise.all([standBy(), standBy()]);
  await worker.call('takeOver');
  return longRun(stage, 'cold caches', {
    workers: () => [worker],
    async onWindow() {
      await next.call('takeOver');
      await worker.call('drain');
      worker.kill('SIGKILL');
      [worker, next] = [next, await standBy()];
    },
  });
};
