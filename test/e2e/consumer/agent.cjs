const { defineAgent, defineTool, openai, ToolError, workspaceTools } = require('holdfast');
const { z } = require('zod');

const divide = defineTool({
  name: 'divide',
  description: 'Divide two numbers.',
  input: z.object({ a: z.number().describe('The dividend.'), b: z.number() }),
  effect: 'read',
  run({ a, b }) {
    if (b === 0) throw new ToolError('invalid_arguments', 'b must not be 0.');
    return a / b;
  },
});

module.exports = defineAgent({
  name: 'sums',
  instructions: 'Do the sum.',
  model: openai(process.env.MODEL ?? 'none'),
  tools: [divide, ...workspaceTools({ root: '.', needsApproval: false })],
});
