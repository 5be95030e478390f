const fs = require('node:fs');
const path = require('node:path');
const { buildRelease } = require('../test/support/release');
const { retry } = require('../test/support/rig');
const { PAST_AN_OUTAGE } = require('./faults');

/** A copy of the worker inside a build of release 0.2.0, where `holdfast` names that release. */
function oldWorker({ folder }) {
  const release = path.join(folder, 'release');
  fs.mkdirSync(release);
  buildRelease('0.2.0', release);
  for (const part of ['chaos', 'test/support'])
    fs.cpSync(path.join(__dirname, '..', part), path.join(release, part), { recursive: true });
  return path.join(release, 'chaos/worker.js');
}

/** Keeps `size` workers up, as a supervisor would. */
async function startFleet(rig, size, settings) {
  const program = settings.oldBuild ? oldWorker(rig) : require.resolve('./worker');
  /** Those that run and are under no fault. */
  const healthy = new Set();
  const crashes = [];
  /** By a worker's name. */
  const endedAt = new Map();
  let started = 0;
  let wanted = true;

  async function add() {
    // A worker cannot start while the server is down.
    const worker = await retry(PAST_AN_OUTAGE, () => rig.spawn(program, { ...settings, name: `worker-${++started}` }));
    healthy.add(worker);
    void worker.exited.then((ending) => {
      healthy.delete(worker);
      if (!wanted) return;
      endedAt.set(worker.name, Date.now());
      if (ending !== worker.expectedEnding) crashes.push(`${worker.name} ended with ${ending}`);
      return add();
    });
  }

  await Promise.all(Array.from({ length: size }, add));
  return { healthy, crashes, endedAt, dismiss: () => (wanted = false) };
}

module.exports = { startFleet };
