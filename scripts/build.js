// Compiles src/, and bundles the console and the workflows, so that a worker starts without running webpack.
const { execFileSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { buildSync } = require('esbuild');
const { buildConsole } = require('./build-console');

const root = path.join(__dirname, '..');
const dist = path.join(root, 'dist');
const stamp = path.join(dist, '.built-from');

/** A hash of all that the build reads. */
function fingerprint() {
  const sourcesIn = (folder) =>
    fs
      .readdirSync(path.join(root, folder), { recursive: true })
      .filter((file) => /\.(tsx?|css|html)$/.test(file))
      .sort()
      .map((file) => `${folder}/${file}`);
  const settings = ['scripts/build-console.js', 'package-lock.json', 'tsconfig.json'];
  const files = [...sourcesIn('src'), ...sourcesIn('console'), ...settings];
  const hash = createHash('sha256').update(fs.readFileSync(__filename));
  for (const file of files) hash.update(file).update(fs.readFileSync(path.join(root, file)));
  return hash.digest('hex');
}

/** The bundle takes no stack traces. Its source map is two thirds of it, and the SDK would parse that at each start. */
function withEmptySourceMap(code) {
  const map = { version: 3, file: 'workflow-bundle.js', sources: [], names: [], mappings: '' };
  const start = code.lastIndexOf('base64,') + 'base64,'.length;
  return code.slice(0, start) + Buffer.from(JSON.stringify(map)).toString('base64');
}

async function build() {
  const builtFrom = fingerprint();
  fs.rmSync(dist, { recursive: true, force: true });
  // `npm run typecheck` checks the types.
  const tsc = [require.resolve('typescript/bin/tsc'), '--project', root, '--noCheck'];
  execFileSync(process.execPath, tsc, { stdio: 'inherit' });
  buildConsole(dist);
  // From CommonJS, a page's bundler would take a second copy of the whole AI SDK.
  buildSync({ entryPoints: [path.join(root, 'src/chat.ts')], outfile: path.join(dist, 'chat.mjs'), target: 'es2022' });

  const { bundleWorkflowCode, DefaultLogger } = require('@temporalio/worker');
  const { prebuiltBundlePath, sources } = require('../dist/worker/bundle');
  const { code } = await bundleWorkflowCode({
    workflowsPath: sources.workflowsPath,
    ...sources.bundlerOptions,
    logger: new DefaultLogger('ERROR'),
  });
  fs.writeFileSync(prebuiltBundlePath, withEmptySourceMap(code));
  fs.chmodSync(path.join(dist, 'cli/main.js'), 0o755);
  fs.writeFileSync(stamp, builtFrom);
}

function buildIfStale() {
  if (fs.existsSync(stamp) && fs.readFileSync(stamp, 'utf8') === fingerprint()) return;
  execFileSync(process.execPath, [__filename], { stdio: 'inherit' });
}

if (require.main === module) build();
module.exports = { buildIfStale };
