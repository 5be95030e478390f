// What clients read from Temporal, counted by a proxy in front of it.
const { setTimeout: sleep } = require('node:timers/promises');
const { until } = require('../../test/support/until');
const { startWire } = require('../../test/support/wire');
const { checkAnswer, newJob, startContender } = require('../contenders');
const { atMost, figure, sum } = require('../measure');
const root = require('../root');
const { taskOf } = require('../work');

const PAGE_BYTES = 2_000;
const FEW_STEPS = 10;
/** For the followers to read what has happened so far. A silent stream's polls slow down in this time too. */
const SETTLE_MS = 10_000;
const WATCH_MS = 10_000;

/** Only `client` is behind the proxy, so the worker's requests do not count. */
async function withCountedClient({ rig }, taskQueue, work) {
  const wire = await startWire(rig.address);
  const client = await root('holdfast/client').AgentClient.connect({ address: wire.address, taskQueue });
  async function cost(action) {
    wire.reset();
    await action();
    const requests = sum(Object.values(wire.calls));
    return { requests, ofHistory: wire.calls.GetWorkflowExecutionHistory ?? 0, bytes: wire.bytesRead };
  }
  return work(client, cost).finally(() => client.close().then(() => wire.close()));
}

/** Runs that each have one follower, and whose model is silent until the count is taken. */
async function silentRuns(stage, kind, length) {
  const worker = await startContender(stage, kind);
  return withCountedClient(stage, kind, async (client, cost) => {
    let speak;
    const silence = new Promise((resolve) => (speak = resolve));
    let asked = 0;
    async function follow() {
      const job = newJob(0, 0);
      stage.model.behave(job.id, () => (asked++, silence));
      const run = await client.start('reader', taskOf(job), { id: job.id });
      for await (const event of run.events()) if (event.type === 'end') checkAnswer(job, event.ending.output);
    }
    const followed = Promise.all(Array.from({ length }, follow));
    await Promise.race([followed, until(() => asked >= length)]);
    await sleep(SETTLE_MS);
    const { requests, ofHistory, bytes } = await cost(() => sleep(WATCH_MS));
    speak();
    await followed;
    worker.kill('SIGKILL');
    const perSecond = (count) => count / (WATCH_MS / 1_000);
    return { polls: perSecond(requests - ofHistory), longPolls: perSecond(ofHistory), bytes: perSecond(bytes) };
  });
}

async function idleFollowers(stage) {
  const length = stage.scaled(200);
  const [plain, streamed] = [await silentRuns(stage, 'holdfast', length), await silentRuns(stage, 'streamed', length)];
  const row = (title, { polls, longPolls, bytes }) => [title, figure(polls, 1), figure(longPolls, 1), figure(bytes)];
  return {
    title: `Following ${length} runs whose model has been silent for ${SETTLE_MS / 1_000} s`,
    head: ['Model', 'Polls a second', 'Long polls of history a second', 'Bytes a second'],
    rows: [row('Does not stream', plain), row('Streams', streamed)],
    targets: [
      atMost('Polls a second for runs that do not stream', plain.polls, 0, 1),
      atMost('Polls a second for each silent stream', streamed.polls / length, 0.5),
    ],
  };
}

/** Each step is a write that a person approves. The count is taken at the approval after `steps` of them. */
async function costsAfter(steps, client, cost) {
  const job = newJob(steps + 2, PAGE_BYTES);
  const run = await client.start('reader', taskOf(job), { id: job.id });
  const events = run.events()[Symbol.asyncIterator]();
  async function nextApproval() {
    for (;;) {
      const { value } = await events.next();
      if (value.type === 'approval') return value;
    }
  }
  const approve = ({ approval }) => run.decide(approval.id, { type: 'approve' });
  for (let step = 0; step < steps; step++) await approve(await nextApproval());
  const asked = await nextApproval();
  await events.return();

  const decide = await cost(() => approve(asked));
  await until(async () => (await run.approvals()).some(({ id }) => id !== asked.approval.id));
  const resume = await cost(async () => {
    for await (const { type } of run.events({ after: asked.cursor })) if (type === 'approval') return;
    throw new Error('The follower missed the next approval.');
  });
  const send = await cost(() => run.send('Thank you.'));
  await run.cancel();
  return { '`send`': send, '`decide`': decide, '`events({ after })`': resume };
}

async function lateReads(stage) {
  const many = Math.max(stage.scaled(200), 2 * FEW_STEPS);
  await startContender(stage, 'write', { needsApproval: true });
  return withCountedClient(stage, 'write', async (client, cost) => {
    const [early, late] = [await costsAfter(FEW_STEPS, client, cost), await costsAfter(many, client, cost)];
    const calls = Object.keys(early);
    const cells = ({ requests, bytes }) => [requests, figure(bytes)];
    return {
      title: 'What a client reads of a long run',
      head: ['Call', ...[FEW_STEPS, many].flatMap((steps) => [`Requests at step ${steps}`, `Bytes at step ${steps}`])],
      rows: calls.map((call) => [call, ...cells(early[call]), ...cells(late[call])]),
      targets: calls.map((call) =>
        atMost(`Bytes of ${call} at step ${many}, × step ${FEW_STEPS}`, late[call].bytes / early[call].bytes, 2),
      ),
    };
  });
}

module.exports = { idleFollowers, lateReads };
