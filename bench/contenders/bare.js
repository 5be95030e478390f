// The least that a step can cost as two activities. It checks nothing, and a second worker would not know the run.
const { serve } = require('../../test/support/rig');
const root = require('../root');
const work = require('../work');

const { activityInfo } = root('@temporalio/activity');
const { Client, Connection } = root('@temporalio/client');
const { bundleWorkflowCode, NativeConnection, Worker } = root('@temporalio/worker');
const { OpenAI } = root('openai');

serve(async ({ name, address, modelUrl, local = false }) => {
  const openai = new OpenAI({ baseURL: modelUrl, apiKey: name });
  const tools = [{ type: 'function', function: { ...work.TOOL, parameters: work.PARAMETERS } }];
  const conversations = {};
  const activities = {
    async model(added) {
      const messages = (conversations[activityInfo().workflowExecution.workflowId] ??= []);
      messages.push(added);
      const [{ message }] = (await openai.chat.completions.create({ model: work.MODEL, messages, tools })).choices;
      messages.push(message);
      return message;
    },
    tool: async (call) => ({
      role: 'tool',
      tool_call_id: call.id,
      content: work.readPage(JSON.parse(call.function.arguments)),
    }),
  };
  const workflowBundle = await bundleWorkflowCode({ workflowsPath: require.resolve('./bare-workflow') });
  const connection = await NativeConnection.connect({ address });
  const asHoldfast = { maxConcurrentWorkflowTaskPolls: 20 };
  void (await Worker.create({ connection, taskQueue: name, workflowBundle, activities, ...asHoldfast })).run();
  const { workflow } = new Client({ connection: await Connection.connect({ address }) });

  return {
    run: (job) => workflow.execute('reader', { args: [work.taskOf(job), local], taskQueue: name, workflowId: job.id }),
  };
});
