// What scenarios are written with.
const { randomUUID } = require('node:crypto');
const { z } = require('zod');
const { ask } = require('../model-server');
const { pending, until } = require('../until');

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

const waitsFor = (run, type) => until(async () => (await run.waits()).some((wait) => wait.type === type));

/** Resets the run so that one of its tool activities is scheduled again. The last has the index -1. */
async function resetTo(run, temporal, index) {
  const { events } = await temporal.workflow.getHandle(run.id).fetchHistory();
  const scheduled = events.map((each) => each.activityTaskScheduledEventAttributes).filter(Boolean);
  const ofTools = scheduled.filter(({ activityType }) => activityType.name === 'holdfast.tool');
  await temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: run.id, runId: (await run.describe()).executionId },
    workflowTaskFinishEventId: ofTools.at(index).workflowTaskCompletedEventId,
    requestId: randomUUID(),
  });
}

/** The length of history at which the recording server suggests continue-as-new. */
const LONG_HISTORY = 90;

/** Makes a workflow's history long, with signals that nothing handles. */
async function pad(handle) {
  const { historyLength } = await handle.describe();
  await Promise.all(Array.from({ length: LONG_HISTORY - historyLength }, () => handle.signal('padding')));
}

module.exports = { kitOf, calls, ended, answer, waitsFor, resetTo, pad, LONG_HISTORY };
