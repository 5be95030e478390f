// This test fails on purpose: it is the coding agent's task.
const assert = require('node:assert/strict');
const { test } = require('node:test');
const { median } = require('./median');

test('the median is the middle number', () => {
  assert.equal(median([10, 2, 9]), 9);
  assert.equal(median([1, 2, 3, 100]), 2.5);
});
