const { serve } = require('../../test/support/rig');
const root = require('../root');
const work = require('../work');

const { defineAgent, defineTool, openai } = root('holdfast');
const { AgentClient } = root('holdfast/client');
const { createWorker, holdfast } = root('holdfast/worker');
const { NativeConnection, Worker } = root('@temporalio/worker');
const { z } = root('zod');

/** An eager activity stays on the worker that has the workflow, and a second worker would get nothing to do. */
async function sharingWorker({ agents, address, taskQueue }) {
  const connection = await NativeConnection.connect({ address });
  const plugins = [holdfast(agents)];
  const { prebuiltBundlePath: codePath } = require('../../dist/worker/bundle');
  const noEagerActivities = { maxEagerActivityReservationsPerWorkflowTask: 0 };
  return Worker.create({ connection, taskQueue, plugins, workflowBundle: { codePath }, ...noEagerActivities });
}

/** Only for comparison: no option turns this check off. */
function leaveOutPauses() {
  const { WorkerPauses } = require('../../dist/worker/pauses');
  Object.assign(WorkerPauses.prototype, { check: async () => ({ type: 'free' }), keepFresh() {} });
}

/** No scenario reaches it. */
const PLENTY = 1e12;

serve(async (settings) => {
  const { name, address, modelUrl, taskQueue = name, contextWindow, sharing, standBy, blobStore } = settings;
  const { local, localModel, stream, needsApproval, write = needsApproval, keyScope, quota, budgetBy } = settings;
  if (settings.unchecked) leaveOutPauses();
  const agents = defineAgent({
    name: 'reader',
    instructions: work.INSTRUCTIONS,
    model: openai(work.MODEL, {
      baseURL: modelUrl,
      apiKey: name,
      contextWindow,
      stream,
      ...(localModel && { local: true }),
    }),
    limits: { modelCalls: work.MAX_STEPS },
    budget: budgetBy && { by: (context) => context[budgetBy], tokens: PLENTY, per: 'month' },
    tools: [
      defineTool({
        ...work.TOOL,
        input: z.object({ page: z.number(), bytes: z.number() }),
        effect: write ? 'write' : 'read',
        key: keyScope && (({ page }, { runId, context }) => `${context.batch ?? runId}/${page}`),
        keyScope,
        quota: quota && { by: () => name, max: PLENTY, per: '1d' },
        local,
        needsApproval,
        undo: settings.undoable && (() => {}),
        run: work.readPage,
      }),
    ],
  });
  const worker = await (sharing ? sharingWorker : createWorker)({ agents, address, taskQueue, blobStore });
  const client = await AgentClient.connect({ address, taskQueue, blobStore });
  let running = standBy ? undefined : worker.run();

  return {
    async run(job) {
      const context = budgetBy ? { tenant: name, job: job.id } : job.batch && { batch: job.batch };
      const run = await client.start('reader', work.taskOf(job), { id: job.id, thread: job.thread, context });
      return (await run.result()).output;
    },
    takeOver: () => void (running = worker.run()),
    drain: () => (worker.shutdown(), running),
  };
});
