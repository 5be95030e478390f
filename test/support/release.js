// Builds an earlier release against today's node_modules. Its source is stored, so that no git history is needed:
// git archive -9 -o test/e2e/releases/VERSION.tar.gz COMMIT src console scripts/build.js scripts/build-console.js \
//   package.json package-lock.json tsconfig.json
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const root = path.join(__dirname, '../..');

/** Makes the empty folder `dir` a built checkout of `version`. */
function buildRelease(version, dir) {
  execFileSync('tar', ['-xzf', path.join(root, `test/e2e/releases/${version}.tar.gz`)], { cwd: dir });
  fs.symlinkSync(path.join(root, 'node_modules'), path.join(dir, 'node_modules'));
  execFileSync(process.execPath, ['scripts/build.js'], { cwd: dir });
}

module.exports = { buildRelease };
