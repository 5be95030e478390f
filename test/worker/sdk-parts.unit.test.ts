// What happens when the installed SDK lacks an unpublished part. Each case is a process that removes one, and then loads.
import { spawnSync } from 'node:child_process';
import path from 'node:path';
import lock from '../../package-lock.json';
import manifest from '../../package.json';

const CREATOR = "require('@temporalio/worker/lib/workflow/reusable-vm').ReusableVMWorkflowCreator";
const SANDBOX = './dist/worker/sandbox/sdk-internals';

/** The SDK's exports cannot be deleted, so this replaces them with a copy. */
const exportsOf = (name) =>
  `(require('${name}'), require.cache[require.resolve('${name}')].exports = { ...require('${name}') })`;

test.each([
  ['InternalWorkflowStartOptionsSymbol', exportsOf('@temporalio/client/internal'), 'holdfast/client'],
  ['newDriverOperationLimit', exportsOf('@temporalio/common/internal/internal-non-workflow'), 'holdfast/client'],
  ['createWorkflowCreator', "require('@temporalio/worker').Worker", 'holdfast/worker'],
  ['unhandledRejectionHandlerHasBeenSet', CREATOR, SANDBOX],
  ['injectGlobals', `${CREATOR}.prototype`, SANDBOX],
])('with an SDK that lacks %s, loading fails and names it', (part, owner, entry) => {
  const program = `delete ${owner}.${part}; require('${entry}');`;
  const cwd = path.join(__dirname, '../..');
  const { status, stderr } = spawnSync(process.execPath, ['--eval', program], { cwd, encoding: 'utf8' });
  expect(stderr).toMatch(
    new RegExp(`Error: The installed @temporalio/\\w+ lacks [\\w.]*${part}, which Holdfast needs`),
  );
  expect(status).toBe(1);
});

test('each package of the SDK is bounded to the minor release that the tests run on', () => {
  const ranges = Object.entries({ ...manifest.dependencies, ...manifest.peerDependencies });
  const ofSdk = ranges.filter(([name]) => name.startsWith('@temporalio/'));
  const installed = (name) => lock.packages[`node_modules/${name}`].version;
  const minorOf = (version) => version.replace(/\.\d+$/, '');
  expect(ofSdk).not.toEqual([]);
  for (const [name, range] of ofSdk) expect([name, minorOf(range)]).toEqual([name, `~${minorOf(installed(name))}`]);
});
