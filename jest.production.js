// The main flows, and the tests in test/production, on Temporal with PostgreSQL at its default limits.
const { projects, testTimeout } = require('./jest.config');

const MAIN_FLOWS = [
  'client/{client,events,retry,undo,waits}.test.ts',
  'client/{filters,forget,outcomes,talk}.e2e.test.ts',
  'http/{chat,runs}.e2e.test.ts',
  'workflows/calls/sub-agents.test.ts',
  'workflows/shared/across-runs.test.ts',
  'workflows/thread/threads.test.ts',
  'workflows/waits/approvals.e2e.test.ts',
];

module.exports = {
  ...projects.find(({ displayName }) => displayName === 'server'),
  displayName: 'production',
  testMatch: ['production/*.test.ts', ...MAIN_FLOWS].map((files) => `<rootDir>/test/${files}`),
  testTimeout,
  maxWorkers: 2,
};
