import { z } from 'zod';
import type { Agent, AgentTool } from './agent';
import { check, options } from './definition';
import { defineTool, type ToolDefinition } from './tool';

const input = z.object({ task: z.string().min(1).describe('The whole task. The agent sees nothing else.') });

export interface AgentToolOptions extends Pick<
  ToolDefinition<typeof input>,
  'description' | 'needsApproval' | 'deferred'
> {
  /** Default: the agent's name. */
  name?: string;
}

const known = options({
  name: z.string().optional(),
  description: z.string(),
  needsApproval: z.unknown().optional(),
  deferred: z.boolean().optional(),
});

/** Makes `agent` a tool. It runs as a child workflow, within the limits of the run that calls it. */
export function agentTool(agent: Agent, toolOptions: AgentToolOptions): AgentTool {
  check(`agentTool "${agent.name}"`, known, toolOptions);
  // The activity only passes the task through middleware. The workflow then starts the child.
  const tool = defineTool({ name: agent.name, ...toolOptions, input, effect: 'read', run: ({ task }) => task });
  return { ...tool, agent, policy: { ...tool.policy, agent: agent.name } };
}
