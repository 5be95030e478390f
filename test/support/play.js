// Short ways to set a scene for the real loop.
const { z } = require('zod');
const { defineAgent, defineTool } = require('../../src');
const { scriptedModel, testRun } = require('../../src/testing');

/** A tool that takes any arguments and lists them in `.calls`. `run` also gets the number of the call, from 1. */
function spyTool(name, effect, run = () => 'ok', rest = {}) {
  const calls = [];
  const tool = defineTool({
    name,
    description: `The ${name} tool.`,
    input: z.looseObject({}),
    effect,
    run: (args, context) => run(args, context, calls.push(args)),
    ...rest,
  });
  return Object.assign(tool, { calls });
}

/** Runs an agent in memory. Adds the model's `requests`, and the tool `results` in the last of them. */
async function play(definition, script, options) {
  const model = scriptedModel(script);
  const agent = defineAgent({ name: 'agent', instructions: 'Do the task.', model, ...definition });
  const ending = await testRun(agent, 'Go.', { model, ...options });
  const results = model.requests.at(-1)?.messages.flatMap(({ role, content }) => (role === 'tool' ? content : []));
  return { ...ending, requests: model.requests, results };
}

module.exports = { play, spyTool };
