// Many runs at once on one quota, one budget or the same keys. Run it with --production, for Temporal's default limits.
const fs = require('node:fs');
const path = require('node:path');
const { startWire } = require('../../test/support/wire');
const { newJob, startContender } = require('../contenders');
const { figure, inRounds, median, range, ratioByRound, sum, timed, under } = require('../measure');

const RUNS = 40;
const KINDS = { write: 'Plain writes', quota: 'One quota', writeBudget: 'One budget', sharedKey: 'The same keys' };

/** The runs of one batch race for the same key at each step. */
function runBatch({ run }, steps) {
  const { id: batch } = newJob();
  return Promise.all(Array.from({ length: RUNS }, () => run({ ...newJob(steps, 200), batch })));
}

/** Through a proxy, which would slow the timed rounds. Its worker must be the only one that serves keys and counters. */
async function countRequests(stage, kind, steps) {
  const wire = await startWire(stage.rig.address);
  const contender = await startContender(stage, kind, { name: `${kind}-counted`, address: wire.address });
  wire.reset();
  await runBatch(contender, steps);
  const counts = { requests: sum(Object.values(wire.calls)), updates: wire.calls.ExecuteMultiOperation ?? 0 };
  await contender.call('drain');
  contender.kill('SIGKILL');
  await wire.close();
  return counts;
}

function logOf({ rig }, name) {
  const log = fs.readFileSync(path.join(rig.folder, `${name}.log`));
  const lines = log.toString().split('\n');
  return { bytes: log.length, longestLine: lines.reduce((most, { length }) => Math.max(most, length), 0) };
}

module.exports = async function contention(stage) {
  const steps = stage.scaled(20);
  const kinds = Object.keys(KINDS);
  const counts = {};
  for (const kind of kinds) counts[kind] = await countRequests(stage, kind, steps);

  const contenders = await Promise.all(kinds.map((kind) => startContender(stage, kind)));
  for (const each of contenders) await runBatch(each, 1);
  const samples = await inRounds(contenders, async (each) => (await timed(() => runBatch(each, steps))) / 1_000);

  const calls = RUNS * steps;
  const ratioOf = (kind) => ratioByRound(samples[kind], samples.write);
  const logs = Object.fromEntries(kinds.map((kind) => [kind, logOf(stage, kind)]));
  return {
    title: `${RUNS} runs at once, of ${steps} writes each`,
    head: ['Contention', 'Seconds', 'Range', '× plain writes', 'Requests a call', 'Updates a call', 'Log, KB'],
    rows: kinds.map((kind) => [
      KINDS[kind],
      figure(median(samples[kind]), 1),
      range(samples[kind], 1),
      figure(ratioOf(kind), 2),
      figure(counts[kind].requests / calls, 1),
      figure(counts[kind].updates / calls, 2),
      figure(logs[kind].bytes / 1_000),
    ]),
    targets: [
      ...kinds.slice(1).map((kind) => under(`${KINDS[kind]}: time, × plain writes`, ratioOf(kind), 2)),
      under('The longest log line, characters', Math.max(...kinds.map((kind) => logs[kind].longestLine)), 16_000, 0),
    ],
  };
};
