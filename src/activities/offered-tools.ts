/** Which of an agent's tools a run may call, and which of those its model is offered. */
import type { Agent } from '../agent/agent';
import { isDeferred } from '../agent/find-tools';
import type { Tool } from '../agent/tool';
import { type AllowedTools, latestUsed, type Message, type ToolSpec } from '../protocol';
import { jsonBytes } from '../text';

const specOf = ({ name, description, parameters }: ToolSpec): ToolSpec => ({ name, description, parameters });

/** `find_tools` is among them whenever it has something to find. */
function allowedTools({ tools }: Agent, { allowTools, allowSideEffects }: AllowedTools): Tool[] {
  const isAllowed = ({ name, policy }: Tool) =>
    (allowTools?.includes(name) ?? true) && (policy.effect === 'read' || (allowSideEffects?.includes(name) ?? true));
  const all = [...tools.values()];
  return all.filter((tool) =>
    tool.policy.findsTools ? all.some((each) => isDeferred(each) && isAllowed(each)) : isAllowed(tool),
  );
}

export const searchableTools = (agent: Agent, allowed: AllowedTools): Tool[] =>
  allowedTools(agent, allowed).filter(isDeferred);

/**
 * The deferred tools that the conversation has found or called most lately. They are in the agent's order, so the
 * prompt cache holds for as long as the set is the same.
 */
function foundTools(agent: Agent, allowed: AllowedTools, transcript: Message[]): Tool[] {
  const searchable = searchableTools(agent, allowed);
  if (searchable.length === 0) return [];
  const names = new Set(searchable.map(({ name }) => name));
  const latest = latestUsed(transcript, (name) => names.has(name));
  return searchable.filter(({ name }) => latest.includes(name));
}

export function offeredTools(agent: Agent, allowed: AllowedTools, transcript: Message[]): ToolSpec[] {
  const always = allowedTools(agent, allowed).filter((tool) => !isDeferred(tool));
  return [...always, ...(agent.answer ? [agent.answer] : []), ...foundTools(agent, allowed, transcript)].map(specOf);
}

/** What the found tools add to a request. Undefined if there are none. */
export function foundBytes(agent: Agent, allowed: AllowedTools, transcript: Message[]): number | undefined {
  const found = foundTools(agent, allowed, transcript);
  return found.length > 0 ? jsonBytes(found.map(specOf)) : undefined;
}
