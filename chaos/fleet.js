const { retry } = require('../test/support/rig');

/** Keeps `size` workers up, as a supervisor would. */
async function startFleet(rig, size, settings) {
  /** Those that run and are under no fault. */
  const healthy = new Set();
  const crashes = [];
  let started = 0;
  let wanted = true;

  async function add() {
    // A worker cannot start while the server is down.
    const worker = await retry(60, () =>
      rig.spawn(require.resolve('./worker'), { ...settings, name: `worker-${++started}` }),
    );
    healthy.add(worker);
    void worker.exited.then((ending) => {
      healthy.delete(worker);
      if (!wanted) return;
      if (ending !== worker.expectedEnding) crashes.push(`${worker.name} ended with ${ending}`);
      return add();
    });
  }

  await Promise.all(Array.from({ length: size }, add));
  return { healthy, crashes, dismiss: () => (wanted = false) };
}

module.exports = { startFleet };
