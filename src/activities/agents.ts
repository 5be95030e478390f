import type { Agent } from '../agent/agent';
import { DefinitionError } from '../agent/definition';
import type { Model } from '../agent/model';
import type { AgentTool } from '../agent/sub-agent';
import { isObject } from '../text';

/** Calls of a model with a request rate have a task queue of their own, on which Temporal keeps the rate. */
export const queueOf = (model: Model, taskQueue: string): string | undefined =>
  model.requestsPerSecond === undefined ? undefined : `${taskQueue}.model.${model.name}`;

/** The agents of one worker, with their sub-agents. */
export class Agents {
  private readonly byName = new Map<string, Agent>();

  constructor(
    agents: Agent | readonly Agent[],
    private readonly resolve?: (name: string) => Agent | undefined,
  ) {
    for (const agent of [agents].flat()) this.add(agent);
  }

  get all(): Agent[] {
    return [...this.byName.values()];
  }

  find(name: string): Agent | undefined {
    const resolved = this.byName.has(name) ? undefined : this.resolve?.(name);
    if (resolved?.models.some((model) => model.requestsPerSecond)) {
      throw new DefinitionError(`Agent "${name}" has a model with requestsPerSecond, so it has to be in \`agents\`.`);
    }
    if (resolved) this.add(resolved, name);
    return this.byName.get(name);
  }

  missing(name: string, taskQueue: string): string {
    return `No agent "${name}" on task queue "${taskQueue}". Registered: ${[...this.byName.keys()].join(', ') || 'none'}.`;
  }

  private add(agent: Agent, name = agent?.name): void {
    if (!isObject(agent) || !('models' in agent)) {
      throw new DefinitionError('Invalid agents: expected an agent from defineAgent(), or an array of them.');
    }
    if (this.byName.get(name) === agent) return;
    if (this.byName.has(name)) throw new DefinitionError(`Invalid agents: two are named "${name}".`);
    this.byName.set(name, agent);
    for (const tool of agent.tools.values()) if (tool.policy.agent) this.add((tool as AgentTool).agent);
  }
}
