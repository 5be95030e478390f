// Records each scenario that has no file in test/histories yet, and what the client reads in each history that has no
// file in test/histories/events. Both come from the build that is named: a checkout in which `npm ci` has run.
const assert = require('node:assert');
const fs = require('node:fs');
const { createRequire } = require('node:module');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const pLimit = require('p-limit');
const { eventsFile, executionsOf, historyFile, readRun, runIdsOf, serve } = require('../test/support/histories');
const { startModelServer } = require('../test/support/model-server');
const { agentOf, scenarios } = require('../test/support/scenarios');
const { ended, LONG_HISTORY } = require('../test/support/scenarios/kit');

const [checkout] = process.argv.slice(2);
if (!checkout) {
  console.error('Usage: node scripts/record-histories.js <checkout to record from>');
  process.exit(2);
}
const fromBuild = createRequire(path.resolve(checkout, 'package.json'));
const { historyToJSON } = fromBuild('@temporalio/common/lib/proto-utils');
const { TestWorkflowEnvironment } = fromBuild('@temporalio/testing');
const { DefaultLogger, Runtime, Worker } = fromBuild('@temporalio/worker');
const library = fromBuild('./dist');
const { AgentClient } = fromBuild('./dist/client');
const { temporalExecutable } = fromBuild('./dist/embedded');
const { settingsFor } = fromBuild('./dist/embedded/settings');
const { holdfast } = fromBuild('./dist/worker');
const { workflowCode } = fromBuild('./dist/worker/bundle');

/** Most of a scenario's time is spent waiting for a timeout. */
const AT_ONCE = 8;
const SERVERS_AT_ONCE = 4;
/** So that continue-as-new comes after a few steps. */
const SHORT_HISTORIES = ['--dynamic-config-value', `limit.historyCount.suggestContinueAsNew=${LONG_HISTORY}`];
/** These name the machine that recorded, and replay reads none of them. */
const withoutMachine = (key, value) => (['stackTrace', 'identity'].includes(key) ? undefined : value);

/** An interceptor that keeps the attempts that a scenario names from reporting, until `fallSilent()` resolves. */
function silence({ silentBefore, silentAfter }, fallSilent) {
  return ({ info }) => ({
    inbound: {
      async execute(input, next) {
        const applies = (rule) =>
          ['holdfast.model', 'holdfast.tool'].includes(info.activityType) && rule?.(input.args[0], info.attempt);
        if (applies(silentBefore)) return fallSilent();
        const result = await next(input);
        if (applies(silentAfter)) await fallSilent();
        return result;
      },
    },
  });
}

async function fetchExecutions(temporal, name) {
  const query = `TaskQueue IN ('${name}', '${scenarios[name].alsoOn ?? name}')`;
  const executions = [];
  for await (const { workflowId, runId } of temporal.workflow.list({ query })) {
    const history = await temporal.workflow.getHandle(workflowId, runId).fetchHistory();
    executions.push({ workflowId, history: JSON.parse(historyToJSON(history), withoutMachine) });
  }
  return executions;
}

const readRuns = (temporal, executions) =>
  Promise.all(runIdsOf(executions).map((id) => readRun(new AgentClient(temporal), id)));

/** A scenario's worker, which can be stopped and started again. */
function workerOf(name, env, models) {
  const agent = agentOf(library, name, models);
  let stopWorker;
  const control = {
    isSilent: false,
    async start() {
      let endSilence;
      const over = new Promise((resolve) => (endSilence = resolve));
      function fallSilent() {
        control.isSilent = true;
        return over;
      }
      const worker = await Worker.create({
        connection: env.nativeConnection,
        taskQueue: name,
        identity: 'worker',
        plugins: [holdfast(agent)],
        interceptors: { activity: [silence(scenarios[name], fallSilent)] },
        ...workflowCode(),
      });
      const running = worker.run();
      stopWorker = async () => {
        worker.shutdown();
        // What a silent attempt reports must not reach this worker's last poll for a workflow task.
        await sleep(1_000);
        endSilence();
        await running;
      };
    },
    async stop() {
      await stopWorker?.();
      stopWorker = undefined;
    },
  };
  return control;
}

async function record(name, env, models) {
  const { drive = async (start) => ended(await start()) } = scenarios[name];
  const client = new AgentClient(env.client, { taskQueue: name });
  const start = (options) => client.start('clerk', 'Go.', { id: name, ...options });
  const worker = workerOf(name, env, models);
  await worker.start();
  try {
    await drive(start, env.client, worker, client);
    // Listings lag a moment.
    await sleep(2_000);
    const executions = await fetchExecutions(env.client, name);
    // Tests read from the stand-in, so it has to tell what the server tells.
    assert.deepStrictEqual(await readRuns(serve(executions), executions), await readRuns(env.client, executions));
    return executions;
  } finally {
    await worker.stop();
  }
}

const lines = (values) => `[\n${values.map((value) => JSON.stringify(value)).join(',\n')}\n]`;

/** One event a line. */
function formatHistories(executions) {
  const format = ({ workflowId, history }) =>
    `{"workflowId":${JSON.stringify(workflowId)},"history":{"events":${lines(history.events)}}}`;
  return `[${executions.map(format).join(',\n')}]\n`;
}

function formatRuns(runs) {
  const format = ({ events, ...rest }) => `${JSON.stringify(rest).slice(0, -1)},"events":${lines(events)}}`;
  return `[${runs.map(format).join(',\n')}]\n`;
}

async function recordAll(names, executable, extraArgs) {
  if (names.length === 0) return;
  const env = await TestWorkflowEnvironment.createLocal({
    server: { executable: { type: 'existing-path', path: executable }, extraArgs },
  });
  const models = await startModelServer();
  const limit = pLimit(AT_ONCE);
  const save = async (name) => {
    try {
      fs.writeFileSync(historyFile(name), formatHistories(await record(name, env, models)));
    } catch (error) {
      console.error(`Could not record ${name}:`, error);
      process.exitCode = 1;
    }
  };
  await Promise.all(names.map((name) => limit(save, name)));
  await Promise.all([env.teardown(), models.close()]);
}

async function main() {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const names = Object.keys(scenarios);
  const missing = names.filter((name) => !fs.existsSync(historyFile(name)));
  const onStock = missing.filter((name) => scenarios[name].stockServer);
  const alone = missing.filter((name) => scenarios[name].alsoOn);
  const together = missing.filter((name) => !onStock.includes(name) && !alone.includes(name));
  const executable = await temporalExecutable(console.error);
  const settings = [...(await settingsFor(executable)), ...SHORT_HISTORIES];
  await recordAll(together, executable, settings);
  const limit = pLimit(SERVERS_AT_ONCE);
  await Promise.all(alone.map((name) => limit(recordAll, [name], executable, settings)));
  await recordAll(onStock, executable, []);

  for (const name of names.filter((each) => fs.existsSync(historyFile(each)) && !fs.existsSync(eventsFile(each)))) {
    const executions = executionsOf(name);
    fs.writeFileSync(eventsFile(name), formatRuns(await readRuns(serve(executions), executions)));
  }
}

main();
