// Holdfast's workflows, in which the signal `fail` fails every later workflow task of a run.
const { defineSignal, setHandler } = require('@temporalio/workflow');
const workflows = require('../../dist/workflows');

function agentRun(...args) {
  setHandler(defineSignal('fail'), () => {
    throw new Error('This workflow task fails.');
  });
  return workflows.agentRun(...args);
}

module.exports = { ...workflows, agentRun };
