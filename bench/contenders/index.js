// Each contender is one process that holds its worker and its client.
const { answerOf } = require('../work');

const CONTENDERS = {
  peer: { title: '`@temporalio/openai-agents`', file: './openai-agents' },
  peerLocal: { title: '`@temporalio/openai-agents`, model and tool local', file: './openai-agents', local: true },
  langchain: { title: 'LangChain.js, SQLite checkpoints', file: './langchain' },
  bare: { title: 'A bare loop of two activities', file: './bare' },
  bareLocal: { title: 'The bare loop, local reads', file: './bare', local: true },
  holdfast: { title: 'Holdfast', file: './holdfast' },
  holdfastLocal: { title: 'Holdfast, local reads', file: './holdfast', local: true },
  holdfastAllLocal: { title: 'Holdfast, local model and reads', file: './holdfast', local: true, localModel: true },
  streamed: { title: 'Holdfast, streamed', file: './holdfast', stream: true },
  write: { title: 'A plain write', file: './holdfast', write: true },
  uncheckedWrite: { title: 'With no check for pauses', file: './holdfast', write: true, unchecked: true },
  sharedKey: { title: 'With a global key', file: './holdfast', write: true, keyScope: 'global' },
  quota: { title: 'With a quota', file: './holdfast', write: true, quota: true },
  writeBudget: { title: 'With a budget', file: './holdfast', write: true, budgetBy: 'tenant' },
  noBudget: { title: 'None', file: './holdfast' },
  ownBudgets: { title: 'A counter for each run', file: './holdfast', budgetBy: 'job' },
  oneBudget: { title: 'One counter for all', file: './holdfast', budgetBy: 'tenant' },
};

let jobs = 0;
const newJob = (steps, bytes) => ({ id: `job-${++jobs}`, steps, bytes });

/** A run that did less than the whole work must not count as a fast one. */
function checkAnswer(job, answer) {
  if (!answer?.endsWith(answerOf(job))) throw new Error(`${job.id} did not do its work. It answered: ${answer}`);
}

async function startContender({ rig, model }, kind, settings) {
  const { title, file, ...own } = CONTENDERS[kind];
  const child = await rig.spawn(require.resolve(file), { name: kind, modelUrl: model.url, ...own, ...settings });
  return { ...child, title, run: async (job) => checkAnswer(job, await child.call('run', job)) };
}

const startContenders = (stage, kinds) => Promise.all(kinds.map((kind) => startContender(stage, kind)));

module.exports = { startContender, startContenders, newJob, checkAnswer };
