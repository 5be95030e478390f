/** Which agent the flags of `run` or `chat` name. */
import { misnamedTools } from '../../agent/agent';
import { check } from '../../agent/definition';
import { runInput } from '../../agent/run-options';
import type { RunInput } from '../../protocol';
import { explain, UsageError } from '../exit';
import { agentsFromFile, builtInAgents, type LocalAgents, pickAgent } from './local-worker';
import { requireEndpoint, settingsOf, workspaceAgentName, type WorkspaceFlags } from './workspace-agent';

export interface AgentFlags extends WorkspaceFlags {
  /** False for `--no-agents`. */
  agents?: string | false;
  agent?: string;
  worker?: boolean;
  taskQueue?: string;
}

export interface Chosen {
  agent: string;
  /** Absent when the workers are elsewhere. */
  localAgents?: LocalAgents;
}

/** `defaults` are for the built-in agent alone. */
export async function chooseAgent(flags: AgentFlags, defaults: WorkspaceFlags = {}): Promise<Chosen> {
  const { agents, agent, model, api, worker, taskQueue } = flags;
  if (worker === false && agent === undefined) throw new UsageError('With --no-worker, name the agent with --agent.');
  const localAgents = agents === false || worker === false ? undefined : await agentsFromFile(agents);
  if (localAgents && (model ?? api) !== undefined) {
    const flag = model === undefined ? '--api' : '--model';
    throw new UsageError(
      `${localAgents.file} sets its own models. For the built-in agent with ${flag}, add --no-agents.`,
    );
  }
  if ((localAgents ?? agent) && (flags.sandbox !== undefined || flags.allowNetwork)) {
    const flag = flags.allowNetwork ? '--allow-network' : flags.sandbox ? '--sandbox' : '--no-sandbox';
    throw new UsageError(
      `${flag} is for the built-in agent, which --no-agents chooses. ` +
        `For an agent of your own, pass \`sandbox${flag === '--no-sandbox' ? ': false' : ''}\` to its workspaceTools.`,
    );
  }
  if (localAgents) return { agent: pickAgent(localAgents, agent), localAgents };
  if (agent !== undefined) return { agent };

  if (taskQueue) throw new UsageError('The built-in agent has a task queue of its own. Use --task-queue with --agent.');
  const settings = { ...defaults, ...flags };
  if (settings.allowNetwork && !settings.sandbox)
    throw new UsageError('--allow-network needs --sandbox. Without a sandbox, commands have the network already.');
  const name = workspaceAgentName(settings);
  await requireSetUp(name);
  return { agent: name, localAgents: builtInAgents(name) };
}

/** What the built-in agent of this name needs before it works: a model, and the sandbox if it has one. */
export async function requireSetUp(name: string): Promise<void> {
  requireEndpoint();
  if (!settingsOf(name)?.sandbox) return;
  const { checkSandbox } = await import('../../tools/workspace/sandbox/sandbox.js');
  await checkSandbox().catch((error: unknown) => {
    throw new UsageError(explain(error));
  });
}

/** Refuses what the run itself would, before anything is started. */
export function checkRun({ agent, localAgents }: Chosen, run: Omit<RunInput, 'agent'>): void {
  check('run', runInput, { agent, ...run });
  const known = localAgents?.agents.find(({ name }) => name === agent);
  const problem = known && misnamedTools(known, run);
  if (problem) throw new UsageError(problem);
}
