// Runs before any test, however jest was started.
const { buildIfStale } = require('../../scripts/build');

let prepared = false;

module.exports = () => {
  if (prepared) return;
  prepared = true;
  buildIfStale();
  // A developer's own settings must not send a test to another host.
  for (const name of Object.keys(process.env)) {
    if (/^(TEMPORAL|OPENAI|HOLDFAST)_/.test(name) && name !== 'HOLDFAST_TEMPORAL_PATH') delete process.env[name];
  }
};
