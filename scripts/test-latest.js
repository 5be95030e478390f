// Tries the newest Temporal SDK in a temporary copy of this checkout. Arguments go to `npm test`.
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const root = path.join(__dirname, '..');
const copy = fs.mkdtempSync(path.join(os.tmpdir(), 'holdfast-latest-'));

const outputOf = (command, ...args) => execFileSync(command, args, { cwd: root, encoding: 'utf8' }).trim();
const npmSucceeds = (...args) => spawnSync('npm', args, { cwd: copy, stdio: 'inherit' }).status === 0;

/** Copies the files as they are on disk, with changes that are not committed. */
function copyCheckout() {
  const files = outputOf('git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0');
  for (const file of files) {
    if (file && fs.existsSync(path.join(root, file))) fs.cpSync(path.join(root, file), path.join(copy, file));
  }
}

/** Asks for the newest release of each SDK package. All other packages stay as the lock file has them. */
function askForNewestSdk() {
  const [manifest, lock] = [require('../package.json'), require('../package-lock.json')];
  const lists = [manifest.dependencies, manifest.devDependencies, manifest.peerDependencies];
  const names = new Set(lists.flatMap(Object.keys).filter((name) => name.startsWith('@temporalio/')));
  for (const name of names) {
    const newest = outputOf('npm', 'view', `${name}@latest`, 'version');
    console.log(`${name}: ${newest} (locked: ${lock.packages[`node_modules/${name}`].version})`);
    for (const list of lists) if (name in list) list[name] = `~${newest}`;
  }
  // The SDK's packages pin one another, so npm cannot replace them one at a time.
  for (const folder of Object.keys(lock.packages)) if (folder.includes('@temporalio/')) delete lock.packages[folder];
  fs.writeFileSync(path.join(copy, 'package.json'), JSON.stringify(manifest, null, 2));
  fs.writeFileSync(path.join(copy, 'package-lock.json'), JSON.stringify(lock, null, 2));
}

function passes() {
  if (!npmSucceeds('install', '--no-audit', '--no-fund')) return false;
  // The tests run even after a type error, since they show whether it matters.
  const results = [npmSucceeds('run', 'typecheck'), npmSucceeds('test', '--', ...process.argv.slice(2))];
  return results.every(Boolean);
}

try {
  copyCheckout();
  askForNewestSdk();
  process.exitCode = passes() ? 0 : 1;
} finally {
  fs.rmSync(copy, { recursive: true, force: true, maxRetries: 3 });
}
