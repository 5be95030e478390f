// Starts the one Temporal server that all test files share.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const prepare = require('./global-setup');

module.exports = async () => {
  // Jest promises no order among its set-ups, and this one needs the build.
  prepare();
  const { startServer, temporalExecutable } = require('../../dist/embedded');
  const executable = await temporalExecutable(console.error);
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-jest-'));
  const server = await startServer({ executable, dbFile: path.join(folder, 'temporal.db') });
  globalThis.testTemporal = { server, folder };

  // The profile in a developer's own temporal.toml must not send a test to another host.
  process.env.TEMPORAL_CONFIG_FILE = path.join(folder, 'temporal.toml');
  fs.writeFileSync(process.env.TEMPORAL_CONFIG_FILE, '[profile.default]\n');

  process.env.HOLDFAST_TEMPORAL_PATH = executable;
  process.env.TEST_TEMPORAL_PATH = executable;
  process.env.TEST_TEMPORAL_ADDRESS = server.address;
};
