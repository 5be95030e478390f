import type { AgentClient, AgentRun } from '../../client';
import { DEFAULT_FILE } from './agents-file';
import { EXIT } from '../exit';
import { follow, printEnding } from './follow';
import { clipLine, command, flat } from '../render/format';
import { howToGoOn } from '../render/how-to-go-on';
import { askAtTerminal } from './prompt';
import { openRuns } from './queues';
import { type LocalAgents, withWorker } from './local-worker';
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
  json?: boolean;
}

const EXIT_OF = { ...EXIT, cancelled: EXIT.failed };

const fileFlags = (localAgents?: LocalAgents): string[] =>
  localAgents?.file && localAgents.file !== DEFAULT_FILE ? ['--agents', localAgents.file] : [];

export const resumeCommand = (runId: string, localAgents?: LocalAgents): string =>
  command('resume', [runId], fileFlags(localAgents));

/** Shows the run that `begin` gives, with a local worker if it has one, until it ends or the user interrupts. */
export async function runInForeground(options: ForegroundOptions, begin: () => Promise<AgentRun>): Promise<void> {
  const { temporal, client, agent, taskQueue, localAgents, json } = options;
  const signal = catchInterrupts();

  async function work() {
    const run = await begin();
    const url = runUrl(temporal, client, run.id);
    say(flat(`Run ${run.id} of ${agent}${localAgents?.file ? ` (${localAgents.file})` : ''}`), 'bold');
    if (url) say(url, 'dim');
    if (localAgents) await mentionOthers(client, taskQueue, run.id);
    const followed = await follow(client, run, { signal, decider: askAtTerminal });
    if (followed) printEnding(followed, json);
    else if (localAgents)
      say('Stopping. Any write in flight finishes first; Ctrl-C again would leave its outcome unknown.', 'yellow');
    return { runId: run.id, ending: followed?.ending };
  }

  const { runId, ending } = await (localAgents ? withWorker(temporal, localAgents, taskQueue, work) : work());
  process.exitCode = EXIT_OF[ending?.status ?? 'interrupted'];
  if (ending) return sayLines(howToGoOn(ending, fileFlags(localAgents)));
  if (json) printJson({ runId, status: 'interrupted' });
  const resume = localAgents ? resumeCommand(runId, localAgents) : command('resume', [runId], ['--no-worker']);
  say(`The run is kept. Pick it up with: ${resume}`);
}

/** A worker serves its whole queue, which may surprise someone who left a run interrupted. */
export async function mentionOthers(client: AgentClient, taskQueue: string, runId?: string): Promise<void> {
  const others = (await openRuns(client, taskQueue)).map(({ id }) => id).filter((id) => id !== runId);
  if (others.length === 0) return;
  say(`These open runs also go on while this command runs: ${clipLine(others.join(', '), 200)}`, 'yellow');
}
