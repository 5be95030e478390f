// A test file's own worker, client and model server, on the shared Temporal server.
const { randomUUID } = require('node:crypto');
const { defineAgent, openai } = require('../../src');
const { AgentClient } = require('../../src/client');
const { createWorker } = require('../../src/worker');
const { startModelServer } = require('./model-server');
const { spyTool } = require('./play');
const { pending, until } = require('./until');

/** The events of a run so far: all, or those of some types. */
async function eventsOf(run, ...types) {
  const events = [];
  for await (const event of run.events({ follow: false })) events.push(event);
  return events.filter(({ type }) => types.length === 0 || types.includes(type));
}

/** Where a reset makes the last activity run again. */
const lastActivity = (events) =>
  events.map((each) => each.activityTaskScheduledEventAttributes).findLast(Boolean).workflowTaskCompletedEventId;

/** Resets a run to the workflow task that `choose` picks from its events. */
async function reset({ temporal }, workflowId, choose = lastActivity) {
  const handle = temporal.workflow.getHandle(workflowId);
  await temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId, runId: (await handle.describe()).runId },
    workflowTaskFinishEventId: choose((await handle.fetchHistory()).events),
    requestId: randomUUID(),
  });
}

/** The size of the histories of every workflow whose id starts with one of these, once Temporal lists `count` of them. */
async function historyBytes({ temporal }, prefixes, count) {
  const query = prefixes.map((prefix) => `WorkflowId STARTS_WITH "${prefix}"`).join(' OR ');
  const executions = await until(async () => {
    const all = [];
    for await (const each of temporal.workflow.list({ query })) all.push(each);
    return all.length >= count && all;
  });
  let bytes = 0;
  for (const { workflowId, runId } of executions)
    bytes += (await temporal.workflow.getHandle(workflowId, runId).describe()).historySize;
  return bytes;
}

function useHarness(workerOptions = {}) {
  const agents = new Map();
  let worker, running;
  const h = {
    address: process.env.TEST_TEMPORAL_ADDRESS,
    taskQueue: `test-${randomUUID()}`,
    /** The agents that the worker finds, by name. */
    agents,
    model(script, options) {
      const seen = h.models.add(script);
      const retry = { initialDelay: 10, maxDelay: 50 };
      return Object.assign(openai(seen.name, { baseURL: h.models.url, apiKey: 'sk-test-key', retry, ...options }), {
        seen,
      });
    },
    agent(definition) {
      const agent = defineAgent({
        name: `agent-${randomUUID().slice(0, 8)}`,
        instructions: 'Do the task.',
        ...definition,
      });
      agents.set(agent.name, agent);
      return agent;
    },
    start: (agent, input = 'Go.', options) => h.client.start(agent.name, input, options),
    run: async (...args) => (await h.start(...args)).result(),
    pending,
  };
  beforeAll(async () => {
    const { address, taskQueue } = h;
    h.models = await startModelServer();
    h.client = await AgentClient.connect({ address, taskQueue, blobStore: workerOptions.blobStore });
    const own = { agents: [], resolveAgent: (name) => agents.get(name), logLevel: 'ERROR', drainTime: 100 };
    worker = await createWorker({ address, taskQueue, ...own, ...workerOptions });
    running = worker.run();
  });
  afterAll(async () => {
    worker.shutdown();
    await running;
    await h.client.close();
    await h.models.close();
  });
  return h;
}

module.exports = { useHarness, eventsOf, historyBytes, pending, reset, spyTool, until };
