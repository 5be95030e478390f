// Records each scenario that has no file in test/histories yet. Run `npm run build` first.
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { historyToJSON } = require('@temporalio/common/lib/proto-utils');
const { TestWorkflowEnvironment } = require('@temporalio/testing');
const { Worker } = require('@temporalio/worker');
const { AgentClient } = require('../dist/client');
const { temporalExecutable } = require('../dist/embedded');
const { settingsFor } = require('../dist/embedded/settings');
const { holdfast } = require('../dist/worker');
const { workflowCode } = require('../dist/worker/bundle');
const { startModelServer } = require('../test/support/model-server');
const { agentOf, scenarios } = require('../test/support/scenarios');

/** So that continue-as-new comes after a few steps. */
const SHORT_HISTORIES = ['--dynamic-config-value', 'limit.historyCount.suggestContinueAsNew=90'];
/** These name the machine that recorded, and replay reads none of them. */
const withoutMachine = (key, value) => (['stackTrace', 'identity'].includes(key) ? undefined : value);

async function record(name, env, models) {
  const { drive = async (start) => (await start()).result() } = scenarios[name];
  const worker = await Worker.create({
    connection: env.nativeConnection,
    taskQueue: name,
    identity: 'worker',
    plugins: [holdfast(agentOf(name, models))],
    ...workflowCode(),
  });
  const client = new AgentClient(env.client, { taskQueue: name });
  const start = (options) => client.start('clerk', 'Go.', { id: name, ...options });
  // Listings lag a moment.
  await worker.runUntil(() => drive(start).then(() => sleep(2_000)));

  const executions = [];
  for await (const { workflowId, runId } of env.client.workflow.list({ query: `TaskQueue = '${name}'` })) {
    const history = await env.client.workflow.getHandle(workflowId, runId).fetchHistory();
    executions.push({ workflowId, history: JSON.parse(historyToJSON(history), withoutMachine) });
  }
  return executions;
}

/** One event a line. */
const format = (executions) =>
  `[${executions
    .map(({ workflowId, history }) => {
      const events = history.events.map((event) => JSON.stringify(event)).join(',\n');
      return `{"workflowId":${JSON.stringify(workflowId)},"history":{"events":[\n${events}\n]}}`;
    })
    .join(',\n')}]\n`;

async function main() {
  const executable = await temporalExecutable(console.error);
  const extraArgs = [...(await settingsFor(executable)), ...SHORT_HISTORIES];
  const env = await TestWorkflowEnvironment.createLocal({
    server: { executable: { type: 'existing-path', path: executable }, extraArgs },
  });
  const models = await startModelServer();
  try {
    for (const name of Object.keys(scenarios)) {
      const file = path.join(__dirname, '../test/histories', `${name}.json`);
      if (!fs.existsSync(file)) fs.writeFileSync(file, format(await record(name, env, models)));
    }
  } finally {
    await Promise.all([env.teardown(), models.close()]);
  }
}

main();
