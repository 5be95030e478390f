const { newJob, startContenders } = require('../contenders');
const { atMost, figure, inRounds, median, range, ratioByRound, timed } = require('../measure');

/** Node takes many hundred steps to optimise a runtime's code. */
const WARM_UP_ROUNDS = 25;
const NEW_ROUNDS = 5;
/** With 25, a ratio moves by more between two runs than it is from its limit. */
const ROUNDS = 75;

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
  const warmUp = await inRounds(contenders, measure, stage.scaled(WARM_UP_ROUNDS));

  const samples = await inRounds(contenders, measure, stage.scaled(ROUNDS));
  const ratio = (name, other = 'peer') => ratioByRound(samples[name], samples[other]);
  return {
    title: `One run of ${steps} steps of 2 KB`,
    head: ['Runtime', 'ms a step', 'Range', '× openai-agents', '× LangChain', 'ms a step when new'],
    rows: contenders.map(({ name, title }) => [
      title,
      figure(median(samples[name]), 1),
      range(samples[name], 1),
      figure(ratio(name), 2),
      figure(ratio(name, 'langchain'), 2),
      figure(median(warmUp[name].slice(0, NEW_ROUNDS)), 1),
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
