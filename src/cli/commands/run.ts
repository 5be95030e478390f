import { misnamedTools } from '../../agent/agent';
import { check } from '../../agent/definition';
import { runInput } from '../../agent/run-options';
import type { AgentClient } from '../../client';
import type { Labels, OnLimit, RunContext, RunOptions } from '../../protocol';
import { DEFAULT_FILE } from '../session/agents-file';
import { runInForeground, resumeCommand } from '../session/foreground';
import { setting } from '../session/env';
import { UsageError } from '../exit';
import { type LimitFlags, limitsOf } from '../limit-flags';
import { openRuns, privateQueue } from '../session/queues';
import { builtInAgents, agentsFromFile, pickAgent, serves, type LocalAgents } from '../session/local-worker';
import { type Temporal, withClient } from '../session/temporal';
import { print, printJson, say } from '../render/terminal';
import { hasWorker, noWorker, requireWorker } from '../session/watchdog';
import { requireEndpoint, workspaceAgentName } from '../session/workspace-agent';

export interface RunFlags extends LimitFlags {
  /** False for `--no-agents`. */
  agents?: string | false;
  agent?: string;
  model?: string;
  api?: string;
  worker?: boolean;
  taskQueue?: string;
  id?: string;
  thread?: string;
  label?: Labels;
  detach?: boolean;
  yes?: boolean;
  json?: boolean;
  allowTools?: string[];
  context?: RunContext;
  onLimit?: OnLimit;
}

export async function run(input: string, flags: RunFlags): Promise<void> {
  const { id, detach, json } = flags;
  const { agent, localAgents } = await chooseAgent(flags);
  const options = optionsOf(flags);
  check('run', runInput, { agent, input, ...options });
  const known = localAgents?.agents.find(({ name }) => name === agent);
  const problem = known && misnamedTools(known, options);
  if (problem) throw new UsageError(problem);

  await withClient(async (client, temporal) => {
    const taskQueue = await queueOf(client, temporal, localAgents, flags);
    const { AgentClient } = await import('../../client.js');
    const begin = () => new AgentClient(client.temporal, { taskQueue }).start(agent, input, { ...options, id });
    if (detach) {
      const { id: runId } = await begin();
      if (json) printJson({ runId, taskQueue });
      else print(runId);
      if (await hasWorker(client, taskQueue)) return;
      return say(
        `${noWorker(taskQueue)} The run waits for one, or for: ${resumeCommand(runId, localAgents)}`,
        'yellow',
      );
    }
    if (!localAgents) await requireWorker(client, taskQueue, agent);
    await runInForeground({ temporal, client, agent, taskQueue, localAgents, json }, begin);
  });
}

async function chooseAgent({
  agents,
  agent,
  model,
  api,
  worker,
  taskQueue,
}: RunFlags): Promise<{ agent: string; localAgents?: LocalAgents }> {
  if (worker === false) {
    if (agent === undefined) throw new UsageError('With --no-worker, name the agent with --agent.');
    return { agent };
  }
  const localAgents = agents === false ? undefined : await agentsFromFile(agents);
  if (localAgents && (model ?? api) !== undefined) {
    const flag = model === undefined ? '--api' : '--model';
    throw new UsageError(
      `${localAgents.file} sets its own models. For the built-in agent with ${flag}, add --no-agents.`,
    );
  }
  if (localAgents) return { agent: pickAgent(localAgents, agent), localAgents };
  if (agent !== undefined) return { agent };

  if (taskQueue) throw new UsageError('The built-in agent has a task queue of its own. Use --task-queue with --agent.');
  requireEndpoint();
  if (agents === undefined) say(`There is no ${DEFAULT_FILE} here, so the built-in agent works on this folder.`, 'dim');
  const name = workspaceAgentName({ model, api });
  return { agent: name, localAgents: builtInAgents(name) };
}

async function queueOf(client: AgentClient, temporal: Temporal, localAgents: LocalAgents | undefined, flags: RunFlags) {
  if (localAgents && !localAgents.file) return privateQueue(temporal, localAgents);
  const named = flags.taskQueue ?? setting('HOLDFAST_TASK_QUEUE');
  if (!localAgents || named || flags.detach) return named ?? client.taskQueue;
  // The default queue is best, since `holdfast worker` can carry the run on there. It is safe only if this worker
  // has the agent of every run that is open on it: it would fail the others.
  const servesAllOpenRuns =
    temporal.embedded && (await openRuns(client, client.taskQueue)).every(({ agent }) => serves(localAgents, agent));
  return servesAllOpenRuns ? client.taskQueue : privateQueue(temporal, localAgents);
}

function optionsOf(flags: RunFlags): RunOptions {
  const { thread, onLimit, allowTools, context, label, yes } = flags;
  return { thread, onLimit, allowTools, context, labels: label, autoApprove: yes, limits: limitsOf(flags) };
}
