const { newJob, startContenders } = require('../contenders');
const { atMost, figure, inRounds, median, range, timed } = require('../measure');

const WARM_UP_RUNS = 2;
const ROUNDS = 5;

module.exports = async (stage) => {
  const steps = stage.scaled(20);
  const contenders = await startContenders(stage, [
    'peer',
    'peerLocal',
    'langchain',
    'bare',
    'bareLocal',
    'holdfast',
    'holdfastLocal',
    'holdfastAllLocal',
  ]);
  const measure = async ({ run }) => (await timed(() => run(newJob(steps, 2_000)))) / steps;
  for (const each of contenders) for (let run = 0; run < WARM_UP_RUNS; run++) await measure(each);

  const samples = await inRounds(contenders, measure, ROUNDS);
  const ratio = (name, other = 'peer') => median(samples[name]) / median(samples[other]);
  return {
    title: `One run of ${steps} steps of 2 KB`,
    head: ['Runtime', 'ms a step', 'Range', '× openai-agents', '× LangChain'],
    rows: contenders.map(({ name, title }) => [
      title,
      figure(median(samples[name]), 1),
      range(samples[name], 1),
      figure(ratio(name), 2),
      figure(ratio(name, 'langchain'), 2),
    ]),
    targets: [
      atMost('Time a step, × the bare loop', ratio('holdfast', 'bare'), 1.1),
      atMost('Time a step with local reads, × the bare loop with them', ratio('holdfastLocal', 'bareLocal'), 1.1),
      atMost('Time a step with all local, × openai-agents', ratio('holdfastAllLocal'), 0.35),
      atMost(
        'Time a step with all local, × openai-agents with all local',
        ratio('holdfastAllLocal', 'peerLocal'),
        0.65,
      ),
    ],
  };
};
