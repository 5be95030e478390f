// Starts the one Temporal server that all test files share.
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { startServer, temporalExecutable } = require('../../dist/embedded');

module.exports = async () => {
  const executable = await temporalExecutable(console.error);
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-jest-'));
  const server = await startServer({ executable, dbFile: path.join(folder, 'temporal.db') });
  globalThis.testTemporal = { server, folder };

  // A developer's own settings must not send a test to another host, nor may the profile in their temporal.toml.
  for (const name of Object.keys(process.env)) {
    if (/^(TEMPORAL|OPENAI|HOLDFAST)_/.test(name)) delete process.env[name];
  }
  process.env.TEMPORAL_CONFIG_FILE = path.join(folder, 'temporal.toml');
  fs.writeFileSync(process.env.TEMPORAL_CONFIG_FILE, '[profile.default]\n');

  process.env.HOLDFAST_TEMPORAL_PATH = executable;
  process.env.TEST_TEMPORAL_PATH = executable;
  process.env.TEST_TEMPORAL_ADDRESS = server.address;
};
