const { newJob, startContenders } = require('../contenders');
const { atLeast, figure, inRounds, median, range, timed } = require('../measure');

const STEPS = 10;
const WARM_UP_STEPS = 3;

module.exports = async (stage) => {
  const runs = stage.scaled(30);
  const contenders = await startContenders(stage, [
    'peer',
    'langchain',
    'bare',
    'holdfast',
    'holdfastLocal',
    'holdfastAllLocal',
  ]);
  const measure = async ({ run }, steps = STEPS) => {
    const ms = await timed(() => Promise.all(Array.from({ length: runs }, () => run(newJob(steps, 2_000)))));
    return (runs * steps * 1_000) / ms;
  };
  for (const each of contenders) await measure(each, WARM_UP_STEPS);

  const samples = await inRounds(contenders, measure);
  const ratio = (name, other = 'peer') => median(samples[name]) / median(samples[other]);
  return {
    title: `${runs} runs at once, each ${STEPS} steps of 2 KB`,
    head: ['Runtime', 'Steps a second', 'Range', '× openai-agents', '× LangChain'],
    rows: contenders.map(({ name, title }) => [
      title,
      figure(median(samples[name]), 1),
      range(samples[name], 1),
      figure(ratio(name), 2),
      figure(ratio(name, 'langchain'), 2),
    ]),
    targets: [
      atLeast('Throughput, × openai-agents', ratio('holdfast'), 1.7),
      atLeast('Throughput with all local, × openai-agents', ratio('holdfastAllLocal'), 3),
    ],
  };
};
