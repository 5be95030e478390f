import type { Agent, AgentTool } from '../agent/agent';
import { DefinitionError } from '../agent/definition';
import type { Model } from '../agent/model';
import type { Tool } from '../agent/tool';
import { isObject } from '../text';
import { withListedTools } from './listed-tools';

/** Calls of a model with a request rate have a task queue of their own, on which Temporal keeps the rate. */
export const queueOf = (model: Model, taskQueue: string): string | undefined =>
  model.requestsPerSecond === undefined ? undefined : `${taskQueue}.model.${model.name}`;

/** It names no other agent, so a run's users may read it. */
export const noAgent = (name: string, taskQueue: string): string => `No agent "${name}" on task queue "${taskQueue}".`;

/** Parts the names in a path such as `tenant-7 > helper`, by which any worker finds a resolved agent's sub-agent. */
const INSIDE = ' > ';

const isAgentTool = (tool: Tool): tool is AgentTool => Boolean(tool.policy.agent);
const subAgentsOf = (agent: Agent): Agent[] => [...agent.tools.values()].filter(isAgentTool).map(({ agent }) => agent);

/** The agents of one worker, with their sub-agents. */
export class Agents {
  private readonly listed = new Map<string, Agent>();
  /** The names that the worker was given, without those of their sub-agents. */
  private readonly given: Set<string>;
  /** What `resolve` has returned, and the sub-agents of those by their paths. */
  private readonly resolved = new Map<string, Agent>();

  constructor(
    agents: Agent | readonly Agent[],
    private readonly resolve?: (name: string) => Agent | undefined,
  ) {
    for (const agent of [agents].flat()) this.list(agent);
    this.given = new Set([agents].flat().map(({ name }) => name));
  }

  get all(): Agent[] {
    return [...this.listed.values(), ...this.resolved.values()];
  }

  find(name: string): Agent | undefined {
    const agent = this.known(name) ?? this.byPath(name) ?? this.resolveNow(name) ?? this.onlySubAgentNamed(name);
    return agent && withListedTools(agent);
  }

  /** Finds an agent that the worker was given or that `resolve` returns, and none that is only a sub-agent. */
  findTopLevel(name: string): Agent | undefined {
    if (name.includes(INSIDE)) return undefined;
    const listed = this.listed.get(name);
    if (listed && !this.given.has(name) && this.resolve?.(name) !== listed) return undefined;
    const agent = this.known(name) ?? this.resolveNow(name);
    return agent && withListedTools(agent);
  }

  /** `resolve` may throw for a name that it does not know. */
  findOrNone(name: string): Agent | undefined {
    try {
      return this.find(name);
    } catch {
      return undefined;
    }
  }

  missing(name: string, taskQueue: string): string {
    const names = [...this.listed.keys(), ...this.resolved.keys()];
    return `${noAgent(name, taskQueue)} Registered: ${names.join(', ') || 'none'}.`;
  }

  private list(agent: Agent): void {
    checkIsAgent(agent);
    const { name } = agent;
    if (this.listed.get(name) === agent) return;
    if (this.listed.has(name)) throw new DefinitionError(`Invalid agents: two are named "${name}".`);
    this.listed.set(name, agent);
    for (const each of subAgentsOf(agent)) this.list(each);
  }

  private known(name: string): Agent | undefined {
    return this.listed.get(name) ?? this.resolved.get(name);
  }

  /** Finding the caller registers its sub-agents. */
  private byPath(path: string): Agent | undefined {
    const end = path.lastIndexOf(INSIDE);
    return end > 0 && this.find(path.slice(0, end)) ? this.known(path) : undefined;
  }

  private resolveNow(name: string): Agent | undefined {
    const agent = this.resolve?.(name);
    if (!agent) return undefined;
    checkIsAgent(agent);
    this.refuseRequestRates(agent);
    return this.register(name, agent);
  }

  /** Keeps a copy of `agent` that calls each sub-agent by its path, unless its own name finds it on every worker. */
  private register(name: string, agent: Agent): Agent {
    const tools = new Map(agent.tools);
    for (const tool of agent.tools.values()) {
      if (!isAgentTool(tool) || this.isFoundByName(tool.agent)) continue;
      const path = name + INSIDE + tool.name;
      this.register(path, tool.agent);
      tools.set(tool.name, { ...tool, policy: { ...tool.policy, agent: path } });
    }
    const copy = { ...agent, tools };
    this.resolved.set(name, copy);
    return copy;
  }

  private isFoundByName(agent: Agent): boolean {
    try {
      return (this.listed.get(agent.name) ?? this.resolve?.(agent.name)) === agent;
    } catch {
      // `resolve` may throw for a name that it does not know.
      return false;
    }
  }

  /** Only for open runs of 0.1.0, which call a resolved agent's sub-agent by its bare name. */
  private onlySubAgentNamed(name: string): Agent | undefined {
    const named = [...this.resolved].filter(([path, agent]) => path.includes(INSIDE) && agent.name === name);
    const definitions = new Set(named.map(([, agent]) => agent.definition));
    return definitions.size === 1 ? named[0]![1] : undefined;
  }

  /** A worker starts to serve the queues of rate-limited models when it is created, so only those of listed agents. */
  private refuseRequestRates(agent: Agent): void {
    if (this.listed.get(agent.name) === agent) return;
    if (agent.models.some((model) => model.requestsPerSecond)) {
      const problem = `Agent "${agent.name}" has a model with requestsPerSecond`;
      throw new DefinitionError(`${problem}, so it has to be in \`agents\`.`);
    }
    for (const each of subAgentsOf(agent)) this.refuseRequestRates(each);
  }
}

function checkIsAgent(agent: Agent): void {
  if (isObject(agent) && 'models' in agent) return;
  throw new DefinitionError('Invalid agents: expected an agent from defineAgent(), or an array of them.');
}
