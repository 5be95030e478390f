import type { AgentClient, AgentRun } from '../../client';
import { DEFAULT_FILE } from './agents-file';
import { EXIT } from '../exit';
import { follow, printEnding } from './follow';
import { brief, command, flat } from '../render/format';
import { askAtTerminal } from './prompt';
import { openRuns } from './queues';
import { type Staff, withWorker } from './staff';
import { runUrl, type Temporal } from './temporal';
import { printJson, say } from '../render/terminal';
import { catchInterrupts } from './interrupt';

interface Attendance {
  temporal: Temporal;
  client: AgentClient;
  agent: string;
  taskQueue: string;
  /** Absent when the workers are elsewhere. */
  staff?: Staff;
  json?: boolean;
}

const EXIT_OF = { ...EXIT, cancelled: EXIT.failed };

export const resumeCommand = (runId: string, staff?: Staff): string =>
  command('resume', [runId], staff?.file && staff.file !== DEFAULT_FILE ? ['--agents', staff.file] : []);

/** Stays with a run until it ends or the user leaves. */
export async function attend(attendance: Attendance, begin: () => Promise<AgentRun>): Promise<void> {
  const { temporal, client, agent, taskQueue, staff, json } = attendance;
  const signal = catchInterrupts();

  async function work() {
    const run = await begin();
    const url = runUrl(temporal, client, run.id);
    say(flat(`Run ${run.id} of ${agent}${staff?.file ? ` (${staff.file})` : ''}`), 'bold');
    if (url) say(url, 'dim');
    if (staff) await mentionOthers(client, taskQueue, run.id);
    const followed = await follow(client, run, { signal, decider: askAtTerminal });
    if (followed) printEnding(followed, json);
    else if (staff)
      say('Stopping. Any write in flight finishes first; Ctrl-C again would leave its outcome unknown.', 'yellow');
    return { runId: run.id, ending: followed?.ending };
  }

  const { runId, ending } = await (staff ? withWorker(temporal, staff, taskQueue, work) : work());
  process.exitCode = EXIT_OF[ending?.status ?? 'interrupted'];
  if (ending) return;
  if (json) printJson({ runId, status: 'interrupted' });
  say(
    `The run is kept. Pick it up with: ${staff ? resumeCommand(runId, staff) : command('resume', [runId], ['--no-worker'])}`,
  );
}

/** A worker serves its whole queue, which may surprise someone who left a run interrupted. */
async function mentionOthers(client: AgentClient, taskQueue: string, runId: string): Promise<void> {
  const others = (await openRuns(client, taskQueue)).map(({ id }) => id).filter((id) => id !== runId);
  if (others.length === 0) return;
  say(`These open runs also go on while this command runs: ${brief(others.join(', '), 200)}`, 'yellow');
}
