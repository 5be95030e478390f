const path = require('node:path');
const { SqliteSaver } = require('@langchain/langgraph-checkpoint-sqlite');
const { ChatOpenAI } = require('@langchain/openai');
const { createAgent, tool } = require('langchain');
const { z } = require('zod');
const { serve } = require('../../test/support/rig');
const work = require('../work');

serve(({ name, folder, modelUrl }) => {
  const checkpointer = SqliteSaver.fromConnString(path.join(folder, `${name}.db`));
  const agent = createAgent({
    model: new ChatOpenAI({ model: work.MODEL, apiKey: name, configuration: { baseURL: modelUrl } }),
    systemPrompt: work.INSTRUCTIONS,
    tools: [tool(work.readPage, { ...work.TOOL, schema: z.object({ page: z.number(), bytes: z.number() }) })],
    checkpointer,
  });
  const sum = (table, bytes, id) =>
    checkpointer.db.prepare(`select sum(${bytes}) from ${table} where thread_id = ?`).pluck().get(id);

  return {
    async run(job) {
      const { messages } = await agent.invoke(
        { messages: [{ role: 'user', content: work.taskOf(job) }] },
        { configurable: { thread_id: job.id }, recursionLimit: work.MAX_STEPS },
      );
      return messages.at(-1).content;
    },
    storedBytes: (id) =>
      sum('checkpoints', 'length(checkpoint) + length(metadata)', id) + sum('writes', 'length(value)', id),
  };
});
