// What scenarios are written with.
const { z } = require('zod');
const { ask } = require('../model-server');
const { pending } = require('../until');

/** What a scenario's `agent` is handed. `holdfast` is the build under test, or the one that records. */
function kitOf(holdfast, name, models) {
  const { agentTool, defineAgent, defineTool, openai, ToolError } = holdfast;
  const input = z.object({ n: z.number() });
  let serial = 0;
  return {
    holdfast,
    agentTool,
    agent: (model, tools, rest) => defineAgent({ name: 'clerk', instructions: 'Do it.', model, tools, ...rest }),
    tool: (name, effect, rest) =>
      defineTool({ name, description: name, input, effect, run: () => `${name} done`, ...rest }),
    /** Histories hold their models' names, so those are the same every time. */
    model: (replies, options) =>
      openai(models.add(replies, `${name}-${++serial}`).name, { baseURL: models.url, apiKey: '', ...options }),
    throws: (kind) => () => Promise.reject(new ToolError(kind, 'No answer.')),
  };
}

/** One reply for each number. */
const calls = (name, ...numbers) => numbers.map((n) => ask(name, { n }));

/** Waits for a run's end, whichever it is. */
const ended = (run) => run.result().catch(() => {});

/** Decides the first approval that the run asks for. */
const answer = async (run, decision) => run.decide((await pending(run))[0].id, decision);

module.exports = { kitOf, calls, ended, answer };
