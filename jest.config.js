const common = { roots: ['<rootDir>/test'], transform: { '\\.ts$': ['ts-jest', { diagnostics: false }] } };
const withTemporal = {
  ...common,
  globalSetup: '<rootDir>/test/support/start-temporal.js',
  globalTeardown: '<rootDir>/test/support/stop-temporal.js',
};

module.exports = {
  globalSetup: '<rootDir>/test/support/global-setup.js',
  projects: [
    { ...common, displayName: 'unit', testMatch: ['**/*.unit.test.ts'] },
    {
      ...withTemporal,
      displayName: 'server',
      testMatch: ['**/*.test.ts', '!**/*.unit.test.ts', '!**/*.e2e.test.ts', '!**/test/{e2e,production}/**'],
    },
    { ...withTemporal, displayName: 'e2e', testMatch: ['**/*.e2e.test.ts', '**/test/e2e/**/*.test.ts'] },
  ],
  testTimeout: 180_000,
  // Most tests wait on a timeout or on another process, so more workers than cores pays.
  maxWorkers: 3,
};
