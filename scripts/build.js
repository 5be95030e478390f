// Compiles src/ and bundles the workflows, so that a worker starts without running webpack.
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { bundleWorkflowCode, DefaultLogger } = require('@temporalio/worker');

const root = path.join(__dirname, '..');
const dist = path.join(root, 'dist');

async function build() {
  fs.rmSync(dist, { recursive: true, force: true });
  // `npm run typecheck` checks the types.
  const tsc = [require.resolve('typescript/bin/tsc'), '--project', root, '--noCheck'];
  if (spawnSync(process.execPath, tsc, { stdio: 'inherit' }).status !== 0) process.exit(1);

  const { prebuiltBundlePath, sources } = require('../dist/worker/bundle');
  const { code } = await bundleWorkflowCode({
    workflowsPath: sources.workflowsPath,
    ...sources.bundlerOptions,
    logger: new DefaultLogger('ERROR'),
  });
  fs.writeFileSync(prebuiltBundlePath, code);
  fs.chmodSync(path.join(dist, 'cli/main.js'), 0o755);
}

build();
