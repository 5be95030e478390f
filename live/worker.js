// Serves one task's agent. Its tools touch only the trial's own folder.
const fs = require('node:fs');
const { defineAgent, defineTool, openai, workspaceTools } = require('holdfast');
const { createWorker } = require('holdfast/worker');
const { z } = require('zod');
const { serve } = require('../test/support/rig');
const { filler, tasksFor } = require('./tasks');
const { record } = require('./wire');

function toolsFor({ root, ledgerFile, window }) {
  const enter = (entry) => fs.appendFileSync(ledgerFile, `${entry}\n`);
  const entries = () => fs.readFileSync(ledgerFile, 'utf8').split('\n').filter(Boolean);
  return [
    ...workspaceTools({ root }),
    defineTool({
      name: 'refund',
      description: 'Refund an order.',
      input: z.object({ order: z.int(), cents: z.int() }),
      needsApproval: true,
      key: ({ order }) => order,
      keyScope: 'run',
      run({ order, cents }) {
        enter(`refund ${order} ${cents}`);
        return 'The order was refunded.';
      },
    }),
    defineTool({
      name: 'ship',
      description: 'Ship an order.',
      input: z.object({ order: z.int() }),
      timeout: '5s',
      key: ({ order }) => order,
      keyScope: 'run',
      run({ order }) {
        enter(`ship ${order}`);
        // The worst moment to die: the side effect is done, and Temporal has not heard of it.
        if (entries().length === 1) process.kill(process.pid, 'SIGKILL');
        return 'The order was shipped.';
      },
      reconcile: ({ order }) => ({ happened: entries().includes(`ship ${order}`), result: 'The order was shipped.' }),
    }),
    defineTool({
      name: 'read_log',
      description: 'Read the log.',
      input: z.object({}),
      effect: 'read',
      run: () => `Error code: 5081\n${filler(window * 0.7)}`,
    }),
  ];
}

serve(async (settings) => {
  const { address, name, model, modelOptions, window, wireFile } = settings;
  const { tools = [], output, stream } = tasksFor(window)[name];
  record(wireFile);
  const agents = defineAgent({
    name,
    instructions: 'Use the tools to do the task. Then answer in one short sentence.',
    model: openai(model, { ...modelOptions, stream }),
    tools: toolsFor(settings).filter((tool) => tools.includes(tool.name)),
    output,
    limits: { modelCalls: 6, failures: 2 },
  });
  const worker = await createWorker({ agents, address, taskQueue: name });
  void worker.run();
});
