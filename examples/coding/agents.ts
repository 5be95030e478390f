import { defineAgent, openai, workspaceTools } from 'holdfast';
import { z } from 'zod';

export default defineAgent({
  name: 'coder',
  instructions: 'Run `node --test`, fix the code that makes it fail, and run it again. Do not change the tests.',
  model: openai(process.env.MODEL ?? 'gpt-6-luna'),
  // Each command and edit waits for your approval. With --yes, they run in a sandbox instead.
  tools: workspaceTools({ root: '.', commandTimeout: '2m' }),
  output: z.object({ testsPass: z.boolean(), summary: z.string() }),
  limits: { modelCalls: 20, duration: '10m' },
});
