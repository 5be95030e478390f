// Compiled as ESM and as CommonJS. Each expected error shows that a type resolved to more than `any`.
import type { Client } from '@temporalio/client';
import { Worker } from '@temporalio/worker';
import { defineAgent, defineTool, openai } from 'holdfast';
import { AgentClient } from 'holdfast/client';
import { createHandler } from 'holdfast/http';
import { testRun } from 'holdfast/testing';
import { holdfast } from 'holdfast/worker';
import { agentRun } from 'holdfast/workflow';
import OpenAI from 'openai';
import { z } from 'zod';

const tool = defineTool({
  name: 'double',
  description: 'Double a number.',
  input: z.object({ n: z.number() }),
  // @ts-expect-error -- n is a number
  run: ({ n }) => n.toUpperCase(),
});

const agent = defineAgent({
  name: 'typed',
  instructions: 'Answer.',
  model: openai('model', { client: new OpenAI() }),
  tools: [tool],
  output: z.object({ total: z.number() }),
});

export async function use(temporal: Client) {
  await Worker.create({ taskQueue: 'own', plugins: [holdfast(agent)] });
  const result = await (await new AgentClient(temporal).start<typeof agent>('typed', 'Go.')).result();
  if (result.status === 'completed') result.output.total.toFixed();
  // @ts-expect-error -- the schema has no such field
  if (result.status === 'completed') result.output.sum.toFixed();
  // @ts-expect-error -- the input is text
  await testRun(agent, 1);
  // @ts-expect-error -- the input is missing
  await agentRun({ agent: 'typed' });
}

// @ts-expect-error -- there is no handler without `authenticate`
createHandler({ client: {} as AgentClient, agents: 'all' });
