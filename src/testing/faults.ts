import { z } from 'zod';
import type { Agent } from '../agent/agent';
import { options } from '../agent/definition';
import { ModelError, ToolError } from '../agent/errors';
import type { Model } from '../agent/model';
import type { AgentTool } from '../agent/sub-agent';
import type { Tool } from '../agent/tool';

export interface Fault {
  type: 'timeout' | 'rate_limit' | 'lost_worker';
  /** Without it, the fault hits the model. */
  tool?: string;
  /** How many attempts it hits, from the first. Default 1. */
  times?: number;
  /** Default true: a tool's code runs, and then its result is lost. A rate limit always comes first. */
  ran?: boolean;
}

export const fault = options({
  type: z.enum(['timeout', 'rate_limit', 'lost_worker']),
  tool: z.string().optional(),
  times: z.int().positive().default(1),
  ran: z.boolean().default(true),
});

/** The faults that are still to come. */
export class Faults {
  private readonly copies = new Map<Agent, Agent>();

  constructor(
    private readonly planned: z.output<typeof fault>[],
    private readonly replacementModel?: Model,
  ) {}

  /** Takes the next fault of a tool or of the model, if it is of one of these types. */
  take(tool: string | undefined, ...types: Fault['type'][]): z.output<typeof fault> | undefined {
    const next = this.planned.find((each) => each.tool === tool && each.times > 0);
    if (!next || !types.includes(next.type)) return undefined;
    next.times--;
    return next;
  }

  /** A copy of `agent` and its sub-agents whose tools and models suffer the faults. */
  inject(agent: Agent): Agent {
    const copy = this.copies.get(agent) ?? {
      ...agent,
      models: agent.models.map((model) => this.model(model)),
      tools: new Map([...agent.tools].map(([name, tool]) => [name, this.tool(tool)])),
    };
    this.copies.set(agent, copy);
    return copy;
  }

  private model(model: Model): Model {
    // A model may be an instance of a class, whose methods and getters a spread would drop.
    const { name, provider, timeoutMs, retry, contextWindow, requestsPerSecond } = model;
    return {
      name,
      provider,
      timeoutMs,
      retry,
      contextWindow,
      requestsPerSecond,
      cost: (tokens) => model.cost(tokens),
      supportsToolChoice: (this.replacementModel ?? model).supportsToolChoice,
      complete: (request, io) => {
        const hit = this.take(undefined, 'timeout', 'rate_limit');
        if (hit) throw new ModelError(hit.type === 'timeout' ? 'timeout' : 'rate_limited', `Injected ${hit.type}.`);
        return (this.replacementModel ?? model).complete(request, io);
      },
    };
  }

  private tool(tool: Tool): Tool {
    const run: Tool['definition']['run'] = async (args, context) => {
      const hit = this.take(tool.name, 'timeout', 'rate_limit');
      if (!hit) return tool.definition.run(args, context);
      if (hit.type === 'timeout' && hit.ran) await tool.definition.run(args, context);
      throw new ToolError(hit.type === 'timeout' ? 'timeout' : 'rate_limited', `Injected ${hit.type}.`);
    };
    const agent = tool.policy.agent ? this.inject((tool as AgentTool).agent) : undefined;
    return { ...tool, definition: { ...tool.definition, run }, ...(agent && { agent }) };
  }
}
