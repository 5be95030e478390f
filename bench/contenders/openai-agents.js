const { setTraceProcessors, setTracingDisabled } = require('@openai/agents-core');
const { OpenAIProvider } = require('@openai/agents-openai');
const { Client, Connection } = require('@temporalio/client');
const { OpenAIAgentsPlugin } = require('@temporalio/openai-agents');
const { NativeConnection, Worker } = require('@temporalio/worker');
const { serve } = require('../../test/support/rig');
const work = require('../work');

setTraceProcessors([]);
setTracingDisabled(true);

serve(async ({ name, address, modelUrl, local = false }) => {
  const plugin = () =>
    new OpenAIAgentsPlugin({
      modelProvider: new OpenAIProvider({ baseURL: modelUrl, apiKey: name, useResponses: false }),
      modelParams: { startToCloseTimeout: '30s', useLocalActivity: local },
    });
  const worker = await Worker.create({
    connection: await NativeConnection.connect({ address }),
    taskQueue: name,
    workflowsPath: require.resolve('./openai-agents-workflow'),
    activities: { [work.TOOL.name]: async (args) => work.readPage(args) },
    plugins: [plugin()],
  });
  const client = new Client({ connection: await Connection.connect({ address }), plugins: [plugin()] });
  void worker.run();

  return {
    run: (job) =>
      client.workflow.execute('reader', { args: [work.taskOf(job), local], taskQueue: name, workflowId: job.id }),
  };
});
