const { newJob, startContenders } = require('../contenders');
const { atLeast, figure, inRounds, median, range, timed } = require('../measure');

const STEPS = 10;
const WARM_UP_STEPS = 3;

module.exports = async (stage) => {
  const runs = stage.scaled(30);
  const contenders = await startContenders(stage, ['peer', 'langchain', 'bare', 'holdfast', 'holdfastAllLocal']);
  const measure = async ({ run, call }, steps = STEPS) => {
    const cpuMs = async () => [(await call('usage')).cpuMs, stage.rig.serverCpuMs()];
    const before = await cpuMs();
    const ms = await timed(() => Promise.all(Array.from({ length: runs }, () => run(newJob(steps, 2_000)))));
    const [ownMs, serverMs] = (await cpuMs()).map((after, index) => (after - before[index]) / (runs * steps));
    return { rate: (runs * steps * 1_000) / ms, ownMs, serverMs };
  };
  for (const each of contenders) await measure(each, WARM_UP_STEPS);

  const samples = await inRounds(contenders, measure);
  const all = (name, field = 'rate') => samples[name].map((sample) => sample[field]);
  const ratio = (name, other = 'peer') => median(all(name)) / median(all(other));
  return {
    title: `${runs} runs at once, each ${STEPS} steps of 2 KB`,
    head: ['Runtime', 'Steps a second', 'Range', '× openai-agents', '× LangChain', 'Processor ms: runtime', 'Server'],
    rows: contenders.map(({ name, title }) => [
      title,
      figure(median(all(name)), 1),
      range(all(name), 1),
      figure(ratio(name), 2),
      figure(ratio(name, 'langchain'), 2),
      figure(median(all(name, 'ownMs')), 1),
      figure(median(all(name, 'serverMs')), 1),
    ]),
    targets: [
      atLeast('Throughput, × openai-agents', ratio('holdfast'), 1.7),
      atLeast('Throughput with all local, × openai-agents', ratio('holdfastAllLocal'), 3),
    ],
  };
};
