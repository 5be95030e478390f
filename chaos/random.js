const { createHash } = require('node:crypto');

/** In [0, 1), fixed by its arguments. Unlike a stream of numbers, it does not depend on who asks first. */
const chance = (...names) => createHash('sha256').update(names.join('/')).digest().readUInt32BE() / 2 ** 32;
const between = (low, high, ...names) => Math.floor(low + (high - low) * chance(...names));

module.exports = { chance, between };
