// What reaches Temporal, counted by a proxy in front of it.
const { startWire } = require('../../test/support/wire');
const { checkAnswer, newJob, startContender } = require('../contenders');
const { atMost, figure, sum } = require('../measure');
const root = require('../root');
const { taskOf } = require('../work');

const CALL_MS = 5_000;
const STEPS = 2;
const FOLLOWED_CALL_MS = 3_000;

/** A job whose model writes 50 tokens a second, for `ms` a call. */
function slowJob({ model }, steps, ms) {
  const job = newJob(steps, 2_000);
  model.behave(job.id, () => ({ ms, words: 'and '.repeat(ms / 20) }));
  return job;
}

async function withWire({ rig }, work) {
  const wire = await startWire(rig.address);
  return work(wire).finally(() => wire.close());
}

/** A step costs what a run with steps has over a run that only answers. */
const actionsOf = (stage, kind) =>
  withWire(stage, async (wire) => {
    const contender = await startContender(stage, kind, { address: wire.address });
    async function count(steps) {
      wire.reset();
      await contender.run(slowJob(stage, steps, CALL_MS));
      return wire.actions;
    }
    await contender.run(newJob(1, 2_000));
    const answer = await count(0);
    const step = ((await count(STEPS)) - answer) / STEPS;
    contender.kill('SIGKILL');
    return { title: contender.title, step, answer };
  });

async function actions(stage) {
  const counts = await Promise.all(['holdfast', 'streamed', 'write', 'peer'].map((kind) => actionsOf(stage, kind)));
  return {
    title: 'Temporal Cloud actions, with model calls of 5 s',
    head: ['Runtime', 'A step', 'A run that only answers'],
    rows: counts.map(({ title, step, answer }) => [title, figure(step, 1), answer]),
    targets: [atMost('Actions a step', counts[0].step, 4, 1), atMost('Actions a streamed step', counts[1].step, 20, 1)],
  };
}

const followers = (stage) =>
  withWire(stage, async (wire) => {
    const { taskQueue } = stage.client;
    await (await startContender(stage, 'streamed', { taskQueue })).run(newJob(1, 2_000));
    const client = await root('holdfast/client').AgentClient.connect({ address: wire.address, taskQueue });
    async function follow(job) {
      let pieces = 0;
      for await (const event of client.get(job.id).events()) {
        if (event.type === 'text') pieces++;
        if (event.type === 'end') checkAnswer(job, event.ending.output);
      }
      if (pieces < 2) throw new Error('A follower got no streamed text.');
    }
    async function requestsOf(length) {
      const job = slowJob(stage, 1, FOLLOWED_CALL_MS);
      await stage.client.start('reader', taskOf(job), { id: job.id });
      wire.reset();
      await Promise.all(Array.from({ length }, () => follow(job)));
      return sum(Object.values(wire.calls));
    }
    const many = stage.scaled(100);
    const [ofOne, ofMany] = [await requestsOf(1), await requestsOf(many)];
    await client.close();
    return {
      title: 'Following a run with two streamed replies of 3 s',
      head: ['Followers', 'Requests to Temporal'],
      rows: [
        [1, ofOne],
        [many, ofMany],
      ],
      targets: [atMost(`Requests of ${many} followers, × those of one`, ofMany / ofOne, 1.1)],
    };
  });

module.exports = { actions, followers };
