const { execSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const lock = path.join(__dirname, 'package-lock.json');
/** Written last, so that an install that was cut short, or is of an older lock, is done again. */
const installed = path.join(__dirname, 'node_modules', '.installed-lock.json');

function installPeers() {
  if (fs.existsSync(installed) && fs.readFileSync(installed).equals(fs.readFileSync(lock))) return;
  console.error('Installing the peers into bench/node_modules. Compiling SQLite can take a few minutes.');
  execSync('npm ci', { cwd: __dirname, stdio: ['ignore', process.stderr, process.stderr] });
  fs.copyFileSync(lock, installed);
}

module.exports = { installPeers };
