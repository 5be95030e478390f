const { setTimeout: sleep } = require('node:timers/promises');
const { newJob, startContender } = require('../contenders');
const { atLeast, figure, under } = require('../measure');

const CALL_MS = 20_000;
/** A call is held past its time while others are still to come, so that a slow machine is not taken for a full worker. */
const PATIENCE_MS = 180_000;
const SAMPLE_MS = 500;

module.exports = async (stage) => {
  const worker = await startContender(stage, 'holdfast');
  const jobs = Array.from({ length: stage.scaled(500) }, () => newJob(0, 0));
  const allOpen = new AbortController();
  const everyCall = sleep(PATIENCE_MS, undefined, allOpen).catch(() => {});
  let open = 0;
  let mostOpen = 0;
  let requests = 0;
  async function hold() {
    requests++;
    mostOpen = Math.max(mostOpen, ++open);
    if (open === jobs.length) allOpen.abort();
    await Promise.all([sleep(CALL_MS), everyCall]);
    open--;
  }
  for (const { id } of jobs) stage.model.behave(id, hold);

  const finished = Promise.all(jobs.map(worker.run));
  let megabytes = 0;
  while (!(await Promise.race([finished, sleep(SAMPLE_MS)])))
    megabytes = Math.max(megabytes, (await worker.call('usage')).rss / 1e6);
  if (requests !== jobs.length) throw new Error(`${jobs.length} calls took ${requests} requests.`);

  return {
    title: `${jobs.length} model calls of 20 s on one worker`,
    head: ['Measure', 'Holdfast'],
    rows: [
      ['Calls open at once', mostOpen],
      ['Worker memory at its highest, MB', figure(megabytes)],
    ],
    targets: [
      atLeast('Model calls open at once', mostOpen, jobs.length, 0),
      under('Worker memory with those calls, MB', megabytes, 800, 0),
    ],
  };
};
