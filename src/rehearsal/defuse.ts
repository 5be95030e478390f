/** Builds the agent that a rehearsal plays. It copies only what is named here, so it holds no side effect and no hook. */
import { withListedTools } from '../activities/listed-tools';
import type { Agent, AgentTool } from '../agent/agent';
import { foreseesFailures } from '../agent/basis';
import type { Middleware } from '../agent/middleware';
import type { Model } from '../agent/model';
import type { Tool, ToolDefinition } from '../agent/tool';
import type { WaitTool } from '../agent/wait-tools';
import type { PlayOptions, Writes } from './played';

export interface Defusing extends Pick<PlayOptions, 'liveReads' | 'recordedReplies'> {
  writes: Writes;
  modelsOf(agent: Agent): Model[];
}

export interface DefusedTool extends Tool {
  /** The real tool's preview ends a call that is sure to fail. The copy has no preview. */
  foreseesFailures?: boolean;
}

export function defuse(root: Agent, how: Defusing): Agent {
  const agents = new Map<Agent, Agent>();
  const middlewares = new Map<Middleware, Middleware>();

  function agentCopy(given: Agent): Agent {
    const known = agents.get(given);
    if (known) return known;
    const agent = withListedTools(given);
    const { name, contextSchema, answer, limits, approvalTimeoutMs, untrusted } = agent;
    const { instructions, threadLimits, budget, onLimit, onFailure, wordFailure, recoveryGuide } = agent.definition;
    const models = how.modelsOf(agent);
    const middleware = agent.definition.middleware?.map(middlewareCopy);
    const settings = { instructions, threadLimits, budget, onLimit, onFailure, wordFailure, recoveryGuide };
    const copy: Agent = {
      ...{ name, contextSchema, answer, limits, approvalTimeoutMs, untrusted, models },
      definition: { name, model: models[0]!, middleware, ...settings },
      tools: new Map([...agent.tools].map(([toolName, tool]) => [toolName, toolCopy(tool)])),
      // A server that lists its tools later must not add real ones to this copy.
      unlisted: agent.unlisted?.map(({ cause }) => ({ cause, listed: () => undefined, close: async () => {} })),
      // Waits take no time here, so waiting out an outage would flood the provider.
      outageTimeoutMs: 0,
    };
    agents.set(given, copy);
    return copy;
  }

  /** Agents that share a middleware share its copy, so that it still runs once for a call. */
  function middlewareCopy(given: Middleware): Middleware {
    const { name, wrapToolCall, wrapModelCall } = given;
    const copy = middlewares.get(given) ?? {
      name,
      wrapToolCall: wrapToolCall && ((call, next) => wrapToolCall({ ...call, rehearsal: true }, next)),
      // A recorded reply has been through it already.
      wrapModelCall:
        wrapModelCall && !how.recordedReplies
          ? (request, next) => wrapModelCall({ ...request, rehearsal: true }, next)
          : undefined,
    };
    middlewares.set(given, copy);
    return copy;
  }

  function toolCopy(tool: Tool): DefusedTool {
    const { name, description, parameters, backoff, quotaPerMs, payload } = tool as WaitTool;
    const { input, needsApproval, key, quota, compare, deferred, untrusted } = tool.definition;
    const wasWrite = tool.policy.effect === 'read' && how.writes.tools.has(name);
    const policy = {
      ...tool.policy,
      ...(wasWrite && { effect: 'write' as const, agent: undefined, waits: undefined }),
      reconcile: undefined,
      breaker: undefined,
    };
    // Today's agent takes such a tool for a read, which waits only for the targets that it names.
    const targets = tool.definition.targets ?? (wasWrite ? 'none' : undefined);
    const run = runOf({ ...tool, policy }, how);
    return {
      ...{ name, description, parameters, backoff, quotaPerMs, payload, policy },
      foreseesFailures: foreseesFailures(tool.definition.preview),
      definition: { name, description, input, needsApproval, key, quota, compare, deferred, untrusted, targets, run },
      ...(policy.agent && { agent: agentCopy((tool as AgentTool).agent) }),
    };
  }

  return agentCopy(root);
}

/** A wait tool's `run` only says what to wait for, and `find_tools` touches nothing. */
function runOf({ policy, definition }: Tool, { liveReads }: Defusing): ToolDefinition['run'] {
  if (policy.agent) return (args) => (args as { task: string }).task;
  if (policy.effect === 'read' && (policy.waits || policy.findsTools || liveReads))
    return (args, context) => definition.run(args, context);
  return () => {
    throw new Error('This tool does not run in a rehearsal.');
  };
}
