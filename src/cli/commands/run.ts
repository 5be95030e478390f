import type { AgentClient } from '../../client';
import type { Labels, OnLimit, RunContext, RunOptions } from '../../protocol';
import { DEFAULT_FILE } from '../session/agents-file';
import { type AgentFlags, checkRun, chooseAgent } from '../session/choose-agent';
import { fileFlags, runInForeground, resumeCommand } from '../session/foreground';
import { setting } from '../session/env';
import { UsageError } from '../exit';
import { type LimitFlags, limitsOf } from '../limit-flags';
import { isPrivate, openRunOf, openRuns, ownerOf, privateQueue, queueOfThread } from '../session/queues';
import { serves, type LocalAgents } from '../session/local-worker';
import { readFiles } from '../session/read-files';
import { type Temporal, withClient } from '../session/temporal';
import { command } from '../render/format';
import { print, printJson, say } from '../render/terminal';
import { hasWorker, noWorker, requireWorker } from '../session/watchdog';

export interface RunFlags extends AgentFlags, LimitFlags {
  id?: string;
  thread?: string;
  label?: Labels;
  varyingLabel?: string[];
  file?: string[];
  detach?: boolean;
  yes?: boolean;
  json?: boolean;
  allowTools?: string[];
  context?: RunContext;
  onLimit?: OnLimit;
}

export async function run(input: string, flags: RunFlags): Promise<void> {
  const { id, detach, json } = flags;
  const files = await readFiles(flags.file);
  const { agent, localAgents } = await chooseAgent(flags, { sandbox: flags.yes });
  if (localAgents && !localAgents.file && flags.agents === undefined)
    say(`There is no ${DEFAULT_FILE} here, so the built-in agent works on this folder.`, 'dim');
  const options = optionsOf(flags);
  checkRun({ agent, localAgents }, { input, ...options });

  await withClient(async (client, temporal) => {
    const taskQueue = await queueOf(client, temporal, localAgents, flags);
    const { AgentClient } = await import('../../client.js');
    const begin = () => new AgentClient(client.temporal, { taskQueue }).start(agent, input, { ...options, files, id });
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
    else if (flags.thread !== undefined) await refuseIfInterrupted(client, flags.thread, taskQueue, localAgents);
    await runInForeground({ temporal, client, agent, taskQueue, localAgents, json }, begin);
  });
}

async function queueOf(client: AgentClient, temporal: Temporal, localAgents: LocalAgents | undefined, flags: RunFlags) {
  const { thread, detach } = flags;
  const isBuiltIn = localAgents && !localAgents.file;
  const named = flags.taskQueue ?? setting('HOLDFAST_TASK_QUEUE');
  if (!localAgents || (!isBuiltIn && (named || detach))) return named ?? client.taskQueue;

  const begunOn = thread === undefined ? undefined : await queueOfThread(client, thread);
  if (begunOn && isPrivate(begunOn) && ownerOf(temporal, begunOn) === 'this folder') return begunOn;
  if (isBuiltIn || !temporal.embedded) return privateQueue(temporal, thread);

  // The default queue is best, since `holdfast worker` can carry the run on there. But this worker would carry on the
  // runs that are open on it, so only a thread that is used there joins them, and only if it has all their agents.
  const open = await openRuns(client, client.taskQueue);
  const isUsedThere = thread !== undefined && (begunOn !== undefined || (await hasWorker(client, client.taskQueue)));
  const mayJoin = open.every(({ agent }) => isUsedThere && serves(localAgents, agent));
  return mayJoin ? client.taskQueue : privateQueue(temporal, thread);
}

/** The new run would wait for its turn, and its worker would carry the interrupted one on. */
async function refuseIfInterrupted(client: AgentClient, thread: string, taskQueue: string, localAgents: LocalAgents) {
  const open = isPrivate(taskQueue) && (await openRunOf(client, thread));
  if (!open || (await hasWorker(client, taskQueue))) return;
  throw new UsageError(
    `Thread "${thread}" has an interrupted run. Pick it up or end it first:\n` +
      `  ${resumeCommand(open.id, localAgents)}\n  ${command('cancel', [open.id], fileFlags(localAgents))}`,
  );
}

function optionsOf(flags: RunFlags): RunOptions {
  const { thread, onLimit, allowTools, context, label: labels, varyingLabel: varyingLabels, yes } = flags;
  return { thread, onLimit, allowTools, context, labels, varyingLabels, autoApprove: yes, limits: limitsOf(flags) };
}
