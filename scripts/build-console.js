// Bundles console/ into the one page that src/http/console.ts serves.
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');

const source = path.join(__dirname, '../console');

const hashSource = (text) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`;

function bundle(entry) {
  const { outputFiles } = require('esbuild').buildSync({
    entryPoints: [path.join(source, entry)],
    bundle: true,
    minify: true,
    write: false,
    target: ['chrome123', 'firefox121', 'safari17.5'],
  });
  return outputFiles[0].text;
}

function buildConsole(dist) {
  const script = bundle('main.tsx');
  const style = bundle('styles/index.css');
  const html = fs
    .readFileSync(path.join(source, 'index.html'), 'utf8')
    .replace('<!-- style -->', () => `<style>${style}</style>`)
    .replace('<!-- script -->', () => `<script type="module">${script}</script>`);
  const page = { html, script: hashSource(script), style: hashSource(style) };
  fs.writeFileSync(path.join(dist, 'console.json'), JSON.stringify(page));
}

module.exports = { buildConsole };
