// `require` as the project sees it: Holdfast runs on its own SDK and zod, not on those that the peers pin.
module.exports = require('node:module').createRequire(require.resolve('../package.json'));
