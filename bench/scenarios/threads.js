const { randomBytes } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { newJob, startContender, startContenders } = require('../contenders');
const { atMost, figure, inRounds, median, range, ratioByRound, sum, under } = require('../measure');

const WARM_UP_RUNS = 5;
const ROUNDS = 101;
/** Lets the run before finish its closing, which would otherwise be timed with this one. */
const REST_MS = 100;
/** A thread's first turn also waits for the thread's workflow to start. */
const TURN_LIMITS = { later: { noThread: 2, peer: 1 }, first: { noThread: 2.5, peer: 1.25 } };
/** Of the user's message, and of the answer. */
const HALF_TURN_BYTES = 1_000;

async function firstRequest(stage) {
  const [peer, holdfast] = await startContenders(stage, ['peer', 'holdfast']);
  const ways = [
    { ...peer, threadOf: () => undefined },
    { ...holdfast, title: 'Holdfast, no thread', threadOf: () => undefined },
    { ...holdfast, name: 'later', title: 'Holdfast, a later turn of a thread', threadOf: () => 'one' },
    { ...holdfast, name: 'first', title: 'Holdfast, the first turn of a thread', threadOf: ({ id }) => id },
  ];
  async function measure({ run, threadOf }) {
    await sleep(REST_MS);
    const job = newJob(0, 0);
    let arrived;
    stage.model.watch(job.id, () => (arrived ??= performance.now()));
    const started = performance.now();
    await run({ ...job, thread: threadOf(job) });
    return arrived - started;
  }
  await inRounds(ways, measure, WARM_UP_RUNS);

  const samples = await inRounds(ways, measure, stage.scaled(ROUNDS));
  const ratio = (name, other) => ratioByRound(samples[name], samples[other]);
  return {
    title: 'From `start` to the first request',
    head: ['Run', 'ms', 'Range', '× no thread', '× openai-agents'],
    rows: ways.map(({ name, title }) => [
      title,
      figure(median(samples[name]), 1),
      range(samples[name], 1),
      figure(ratio(name, 'holdfast'), 2),
      figure(ratio(name, 'peer'), 2),
    ]),
    targets: Object.entries(TURN_LIMITS).flatMap(([turn, limit]) => [
      atMost(`First request of a thread's ${turn} turn, × no thread`, ratio(turn, 'holdfast'), limit.noThread),
      under(`First request of a thread's ${turn} turn, × openai-agents`, ratio(turn, 'peer'), limit.peer),
    ]),
  };
}

/** Of every execution that the server has, of whatever workflow. A listing shows each a little after its start. */
async function historyBytes({ temporal }, runs) {
  while ((await temporal.workflow.count(`WorkflowType = 'agentRun'`)).count < runs) await sleep(200);
  let bytes = 0;
  for await (const { workflowId, runId } of temporal.workflow.list())
    bytes += (await temporal.workflow.getHandle(workflowId, runId).describe()).historySize;
  return bytes;
}

const folderBytes = (folder) =>
  sum(
    fs
      .readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => fs.statSync(path.join(entry.parentPath, entry.name)).size),
  );

async function storage(stage) {
  const half = stage.scaled(200);
  const blobStore = fs.mkdtempSync(path.join(stage.rig.folder, 'blobs-'));
  const { run } = await startContender(stage, 'holdfast', { blobStore, contextWindow: 1_000_000 });
  const noise = () => randomBytes(HALF_TURN_BYTES / 2).toString('hex');
  const marks = [];
  for (let turn = 1; turn <= 2 * half; turn++) {
    const job = { ...newJob(0, 0), thread: 'long', remark: noise() };
    let said;
    stage.model.watch(job.id, ({ messages }) => (said = messages.filter(({ role }) => role !== 'system')));
    stage.model.behave(job.id, () => ({ words: noise() }));
    await run(job);
    if (said.length !== 2 * turn - 1) throw new Error(`Turn ${turn} did not get the whole conversation.`);
    if (turn % half === 0)
      marks.push({ turn, history: await historyBytes(stage.client, turn), blobs: folderBytes(blobStore) });
  }
  const [first, both] = marks.map(({ history, blobs }) => history + blobs);
  return {
    title: 'What a thread stores for turns of 2 KB',
    head: ['Turns', 'History, MB', 'Blobs, MB', 'Both, MB'],
    rows: marks.map(({ turn, history, blobs }) => [
      turn,
      ...[history, blobs, history + blobs].map((bytes) => figure(bytes / 1e6, 2)),
    ]),
    targets: [
      atMost(`Stored for ${half} turns, MB`, first / 1e6, 4),
      atMost('Stored for twice the turns, × that', both / first, 2.1),
    ],
  };
}

module.exports = { firstRequest, storage };
