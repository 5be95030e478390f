// Starts the one Temporal server that all test files share.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const prepare = require('./global-setup');
const { startProduction } = require('./production');

module.exports = async (_, project) => {
  // Jest promises no order among its set-ups, and this one needs the build.
  prepare();
  const { startServer, temporalExecutable } = require('../../dist/embedded');
  const executable = await temporalExecutable(console.error);
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-jest-'));
  const isProduction = project.displayName.name === 'production';
  // Test files poll listings side by side, which production's limit would slow down.
  const embedded = { executable, dbFile: path.join(folder, 'temporal.db'), listingsPerSecond: 10_000 };
  const server = await (isProduction ? startProduction({ folder }) : startServer(embedded));
  globalThis.testTemporal = { server, folder };

  // The profile in a developer's own temporal.toml must not send a test to another host.
  process.env.TEMPORAL_CONFIG_FILE = path.join(folder, 'temporal.toml');
  fs.writeFileSync(process.env.TEMPORAL_CONFIG_FILE, '[profile.default]\n');

  process.env.HOLDFAST_TEMPORAL_PATH = executable;
  process.env.TEST_TEMPORAL_PATH = executable;
  process.env.TEST_TEMPORAL_ADDRESS = server.address;
};
