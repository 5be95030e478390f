// Adds up the files that `npm run chaos -- --json FILE` has written, and prints the same tables.
const fs = require('node:fs');
const { Command } = require('commander');
const { runProgram } = require('../test/support/rig');
const { printTally, sumOf } = require('./report');

runProgram(new Command('node chaos/sum.js').argument('<files...>', 'one for each chaos run'), (files) => {
  const sum = sumOf(files.map((file) => JSON.parse(fs.readFileSync(file, 'utf8'))));
  printTally(sum);
  return sum.breaches.length === 0;
});
