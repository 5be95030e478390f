import { type Agent, defineAgent } from '../agent/agent';
import { unlistedIn } from '../agent/unlisted-tools';
import { errorText } from './error-text';

const successors = new WeakMap<Agent, Agent>();

/** The agent, with the tools of those of its servers that have come back. */
export function withListedTools(agent: Agent): Agent {
  if (!agent.unlisted?.some((each) => each.listed())) return agent;
  if (!successors.has(agent)) successors.set(agent, redefined(agent));
  return withListedTools(successors.get(agent)!);
}

function redefined(agent: Agent): Agent {
  const { definition } = agent;
  try {
    const given = definition.tools?.flatMap((tool) => unlistedIn(tool)?.listed() ?? tool);
    const { tools, unlisted } = defineAgent({ ...definition, tools: given });
    // A worker's copy of an agent may have its own version of a tool.
    return { ...agent, unlisted, tools: new Map([...tools, ...agent.tools]) };
  } catch (error) {
    return { ...agent, unlisted: [{ cause: errorText(error), listed: () => undefined, close: async () => {} }] };
  }
}
