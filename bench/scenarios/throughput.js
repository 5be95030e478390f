const { newJob, startContenders } = require('../contenders');
const { atLeast, figure, inRounds, median, range, ratioByRound, timed } = require('../measure');

const STEPS = 10;
/** Node takes many hundred steps to optimise a runtime's code. */
const WARM_UP_ROUNDS = 4;
const ROUNDS = 9;

module.exports = async (stage) => {
  const runs = stage.scaled(30);
  const contenders = await startContenders(stage, ['peer', 'langchain', 'bare', 'holdfast', 'holdfastAllLocal']);
  const measure = async ({ run, call }) => {
    const cpuMs = async () => [(await call('usage')).cpuMs, stage.rig.serverCpuMs()];
    const before = await cpuMs();
    const ms = await timed(() => Promise.all(Array.from({ length: runs }, () => run(newJob(STEPS, 2_000)))));
    const [ownMs, serverMs] = (await cpuMs()).map((after, index) => (after - before[index]) / (runs * STEPS));
    return { rate: (runs * STEPS * 1_000) / ms, ownMs, serverMs };
  };
  const warmUp = await inRounds(contenders, measure, stage.scaled(WARM_UP_ROUNDS));

  const samples = await inRounds(contenders, measure, stage.scaled(ROUNDS));
  const all = (name, field = 'rate') => samples[name].map((sample) => sample[field]);
  const ratio = (name, other = 'peer') => ratioByRound(all(name), all(other));
  return {
    title: `${runs} runs at once, each ${STEPS} steps of 2 KB`,
    head: [
      'Runtime',
      'Steps a second',
      'Range',
      '× the bare loop',
      '× openai-agents',
      '× LangChain',
      'Processor ms: runtime',
      'Server',
      'Steps a second when new',
    ],
    rows: contenders.map(({ name, title }) => [
      title,
      figure(median(all(name)), 1),
      range(all(name), 1),
      figure(ratio(name, 'bare'), 2),
      figure(ratio(name), 2),
      figure(ratio(name, 'langchain'), 2),
      figure(median(all(name, 'ownMs')), 1),
      figure(median(all(name, 'serverMs')), 1),
      figure(warmUp[name][0].rate, 1),
    ]),
    targets: [
      atLeast('Throughput, × the bare loop', ratio('holdfast', 'bare'), 0.9),
      atLeast('Throughput with all local, × openai-agents', ratio('holdfastAllLocal'), 3),
    ],
  };
};
