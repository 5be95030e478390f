const { newJob, startContender } = require('../contenders');
const { atMost, figure, inRounds, median, ratioByRound } = require('../measure');

const WARM_UP_ROUNDS = 2;
/** Garbage collection makes one round differ from the next by a quarter. */
const ROUNDS = 25;
const OPENINGS = {
  'Plain text': '',
  'A code fence that never closes': '```',
  'A think tag that never closes': '<think>',
};

module.exports = async (stage) => {
  const length = stage.scaled(50_000);
  const worker = await startContender(stage, 'streamed');
  async function cpuMs({ text }) {
    const job = newJob(0, 0);
    // A reply that is all thought is asked for again, and the second is short.
    const replies = [{ words: text }];
    stage.model.behave(job.id, () => replies.pop());
    const before = await worker.call('usage');
    await worker.run(job);
    return (await worker.call('usage')).cpuMs - before.cpuMs;
  }

  const rows = [];
  const targets = [];
  for (const [title, opening] of Object.entries(OPENINGS)) {
    const texts = [1, 2].map((name) => ({ name, text: opening.padEnd(name * length, 'And so it went on. ') }));
    await inRounds(texts, cpuMs, WARM_UP_ROUNDS);
    const [single, double] = Object.values(await inRounds(texts, cpuMs, stage.scaled(ROUNDS)));
    const ratio = ratioByRound(double, single);
    rows.push([title, figure(median(single)), figure(median(double)), figure(ratio, 2)]);
    targets.push(atMost(`${title}: worker time for twice the text, × once`, ratio, 2.1));
  }
  return {
    title: `Worker processor time to stream ${figure(length)} characters, and twice that`,
    head: ['Reply', 'Once, ms', 'Twice, ms', '× once'],
    rows,
    targets,
  };
};
