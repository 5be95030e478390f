const { Agent, tool } = require('@openai/agents-core');
const { activityAsTool, TemporalOpenAIRunner } = require('@temporalio/openai-agents/workflow');
const { proxyLocalActivities } = require('@temporalio/workflow');
const work = require('../work');

exports.reader = async function reader(task, local) {
  const definition = { ...work.TOOL, parameters: work.PARAMETERS };
  const timeouts = { startToCloseTimeout: '60s' };
  const readPage = local
    ? tool({ ...definition, execute: (args) => proxyLocalActivities(timeouts)[work.TOOL.name](args) })
    : activityAsTool(definition, timeouts);
  const agent = new Agent({ name: 'reader', instructions: work.INSTRUCTIONS, model: work.MODEL, tools: [readPage] });
  const options = { maxTurns: work.MAX_STEPS, runConfig: { tracingDisabled: true } };
  return (await new TemporalOpenAIRunner().run(agent, task, options)).finalOutput;
};
