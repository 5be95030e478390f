const { checkAnswer, newJob, startContender } = require('../contenders');
const { atMost, figure, historyOf, timed } = require('../measure');
const { taskOf } = require('../work');

/** The most that a run takes. */
const WRITES = 2_000;
const PARTS = 4;
const MAX_GROWTH = 1.5;
/** Compaction keeps the conversation short, so that only the ledger grows. */
const CONTEXT_WINDOW = 8_000;

/** Makes the writes in one run. For each part of them, it gives the time and the history that a write took. */
async function write({ client, model }, job) {
  const size = job.steps / PARTS;
  const marks = [];
  let step;
  model.watch(job.id, (request) => (step = request.step));
  // The model's reply waits while the history is measured, and that time is left out.
  model.behave(job.id, async () => {
    if (step !== marks.length * size) return;
    const reached = performance.now();
    const { bytes } = await historyOf(client, job.id);
    marks.push({ reached, bytes, left: performance.now() });
  });
  const run = await client.start('reader', taskOf(job), { id: job.id });
  checkAnswer(job, (await run.result()).output);
  return marks.slice(1).map(({ reached, bytes }, index) => ({
    ms: (reached - marks[index].left) / size,
    bytes: (bytes - marks[index].bytes) / size,
  }));
}

module.exports = async (stage) => {
  const { client } = stage;
  const settings = { taskQueue: client.taskQueue, contextWindow: CONTEXT_WINDOW, undoable: true };
  await startContender(stage, 'write', settings);
  const size = stage.scaled(WRITES / PARTS);
  // A new worker is slow at first, which would flatter the late writes.
  await write(stage, newJob(PARTS * stage.scaled(50), 20));

  const job = newJob(size * PARTS, 20);
  const parts = await write(stage, job);
  const undoMs = await timed(async () => {
    const { undone } = await client.get(job.id).undo();
    if (undone.length !== job.steps) throw new Error(`${undone.length} of ${job.steps} writes were undone.`);
  });

  const [first, last] = [parts[0], parts.at(-1)];
  return {
    title: `One run of ${figure(job.steps)} undoable writes, all then undone in ${figure(undoMs / 1_000)} s`,
    head: ['Writes', 'ms a write', 'Bytes of history a write'],
    rows: parts.map(({ ms, bytes }, index) => [
      `${figure(index * size + 1)} to ${figure((index + 1) * size)}`,
      figure(ms, 1),
      figure(bytes),
    ]),
    targets: [
      atMost(`Undoable writes: time of the last ${size}, × the first`, last.ms / first.ms, MAX_GROWTH),
      atMost(`Undoable writes: history of the last ${size}, × the first`, last.bytes / first.bytes, MAX_GROWTH),
    ],
  };
};
