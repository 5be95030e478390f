import type { AgentClient, AgentRun } from '../../client';
import { DEFAULT_FILE } from './agents-file';
import { EXIT } from '../exit';
import { follow, printEnding } from './follow';
import { command, flat } from '../render/format';
import { howToGoOn } from '../render/how-to-go-on';
import { approveRoutine, askAtTerminal } from './prompt';
import type { LocalAgents } from './local-worker';
import { withWorkerFor } from './other-runs';
import { isSubAgent } from './sub-agent';
import { runUrl, type Temporal } from './temporal';
import { printJson, say, sayLines } from '../render/terminal';
import { catchInterrupts } from './interrupt';

interface ForegroundOptions {
  temporal: Temporal;
  client: AgentClient;
  agent: string;
  taskQueue: string;
  /** Absent when the workers are elsewhere. */
  localAgents?: LocalAgents;
  /** The run's id, if it exists already. */
  id?: string;
  /** Approves what `autoApprove` would have. */
  yes?: boolean;
  json?: boolean;
}

const EXIT_OF = { ...EXIT, cancelled: EXIT.failed };

export const fileFlags = (localAgents?: LocalAgents): string[] =>
  localAgents?.file && localAgents.file !== DEFAULT_FILE ? ['--agents', localAgents.file] : [];

export const resumeCommand = (runId: string, localAgents?: LocalAgents): string =>
  command('resume', [runId], fileFlags(localAgents));

/** Shows the run that `begin` gives, with a local worker if it has one, until it ends or the user interrupts. */
export async function runInForeground(options: ForegroundOptions, begin: () => Promise<AgentRun>): Promise<void> {
  const { temporal, client, agent, taskQueue, localAgents, id, yes, json } = options;
  const signal = catchInterrupts();
  const pickUp = (runId: string) =>
    `Pick it up with: ${localAgents ? resumeCommand(runId, localAgents) : command('resume', [runId], ['--no-worker'])}`;

  async function work() {
    const run = await begin();
    const url = runUrl(temporal, client, run.id);
    say(flat(`Run ${run.id} of ${agent}${localAgents?.file ? ` (${localAgents.file})` : ''}`), 'bold');
    if (url) say(url, 'dim');
    const decider = yes ? approveRoutine : askAtTerminal;
    const followed = await follow(client, run, { signal, decider }).catch((error: Error) => {
      // Otherwise the error would read as that of the run, and the task would be given again.
      if (error.name !== 'RunNotFoundError') say(`The run is kept, but cannot be shown. ${pickUp(run.id)}`, 'yellow');
      throw error;
    });
    if (followed) printEnding(followed, json);
    else if (localAgents)
      say('Stopping. Any write in flight finishes first; Ctrl-C again would leave its outcome unknown.', 'yellow');
    return { runId: run.id, ending: followed?.ending };
  }

  const { runId, ending } = await (localAgents
    ? withWorkerFor({ client, temporal, localAgents, taskQueue }, id ? [id] : [], work)
    : work());
  process.exitCode = EXIT_OF[ending?.status ?? 'interrupted'];
  if (ending) return sayLines(howToGoOn(ending, await isSubAgent(client, runId), fileFlags(localAgents)));
  if (json) printJson({ runId, status: 'interrupted' });
  say(`The run is kept. ${pickUp(runId)}`);
}
