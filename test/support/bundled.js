// Loads a package that is published only as an ES module, which Jest cannot require.
const { join } = require('node:path');
const { buildSync } = require('esbuild');

function bundled(name, exports) {
  const { outputFiles } = buildSync({
    stdin: { contents: `export { ${exports.join(', ')} } from '${name}';`, resolveDir: join(__dirname, '../..') },
    bundle: true,
    format: 'cjs',
    write: false,
  });
  const module = {};
  new Function('module', outputFiles[0].text)(module);
  return module.exports;
}

module.exports = { bundled };
