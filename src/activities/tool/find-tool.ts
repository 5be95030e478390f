import { type Agent, whyToolsAreMissing } from '../../agent/agent';
import { withBasis } from '../../agent/basis';
import { idempotencyKeyOf } from '../../agent/idempotency-key';
import type { Middleware } from '../../agent/middleware';
import type { Tool, ToolContext } from '../../agent/tool';
import type { Effect, ToolCall } from '../../protocol';
import { canonical } from '../../text';
import type { Agents } from '../agents';
import { validate } from './arguments';
import { type Attempt, runInfo } from '../attempt';

export interface Found {
  agent: Agent;
  tool: Tool;
  input: unknown;
  /** That of the agent's callers and its own, outermost first. An undo has none. */
  middleware: Middleware[];
}

const RISK = { read: 0, idempotent: 1, write: 2 } satisfies Record<Effect, number>;

/** A tool that the agent lacks may be one of a server that has been down since this worker started. */
export const whyUnlisted = (agent: Agent | undefined, tool: string): string | undefined =>
  agent && whyToolsAreMissing(agent, [tool]);

/** A deploy can come between a reply and its call. Returns the tool, or why the call no longer fits it. */
export async function findTool(agents: Agents, call: ToolCall): Promise<Found | string> {
  const agent = agents.find(call.agent);
  const tool = agent?.tools.get(call.tool);
  // A search must not say that there is no such tool while a server has yet to list its own.
  const unlisted =
    whyUnlisted(agent, call.tool) ?? (agent && call.allowed && whyToolsAreMissing(agent, call.allowed.allowTools));
  if (unlisted) return unlisted;
  if (!agent || !tool) return `The tool "${call.tool}" no longer exists on this worker.`;
  if (RISK[tool.policy.effect] > RISK[call.effect]) {
    return `The effect of "${call.tool}" has changed from ${call.effect} to ${tool.policy.effect}.`;
  }
  const valid = await validate(tool.definition.input, call.args);
  if ('problem' in valid) return `The arguments no longer fit "${call.tool}": ${valid.problem}.`;
  if (call.approved && canonical(valid.args) !== canonical(call.args)) {
    return `"${call.tool}" would now run with other arguments than those that were approved.`;
  }
  const middleware = call.undo ? [] : middlewareOf(agents, call.callers ?? [], agent);
  return typeof middleware === 'string' ? middleware : { agent, tool, input: valid.input, middleware };
}

/** One that several of the agents list runs once, in its outermost place. */
function middlewareOf(agents: Agents, callers: string[], agent: Agent): Middleware[] | string {
  const outer: Middleware[] = [];
  for (const name of callers) {
    const caller = agents.findOrNone(name);
    if (!caller) return `This worker has no agent "${name}", whose middleware has to see the calls of "${agent.name}".`;
    outer.push(...(caller.definition.middleware ?? []));
  }
  return [...new Set([...outer, ...(agent.definition.middleware ?? [])])];
}

export const contextFor = (call: ToolCall, attempt: Attempt, signal: AbortSignal): ToolContext =>
  withBasis(
    {
      ...runInfo(call, attempt),
      signal,
      approvedBy: call.approvedBy,
      idempotencyKey: idempotencyKeyOf(call),
    },
    call.basis,
  );
