const { setTimeout: sleep } = require('node:timers/promises');

/** Resolves with the first truthy value of `probe`. */
async function until(probe, timeoutMs = 60_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(50)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`Still false after ${timeoutMs} ms: ${probe}`);
}

/** Resolves with a run's approvals once `count` of them wait. */
const pending = (run, count = 1) => until(() => run.approvals().then((all) => all.length >= count && all));

module.exports = { until, pending };
