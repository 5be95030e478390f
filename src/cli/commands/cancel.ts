import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentRun } from '../../client';
import type { RunEnding } from '../../protocol';
import { EXIT } from '../exit';
import { anythingStands } from '../render/change-lines';
import { command } from '../render/format';
import { catchInterrupts } from '../session/interrupt';
import { ownerOf } from '../session/queues';
import { builtInAgents, agentsFromFile, serves } from '../session/local-worker';
import { withWorkerFor } from '../session/other-runs';
import { endingLines } from '../render/event-lines';
import { withRuns } from '../session/temporal';
import { printJson, printLines, say } from '../render/terminal';
import { hasWorker, noWorker } from '../session/watchdog';
import { osUser } from '../session/user';

interface Flags {
  agents?: string;
  undo?: boolean;
  json?: boolean;
}

export const cancel = (id: string, { agents, undo, json }: Flags): Promise<void> =>
  withRuns(async (client, temporal) => {
    const run = client.get(id);
    const { agent, taskQueue, state, endedAt } = await run.describe();
    const advice = undo ? ` Nothing was undone. To undo it: ${command('undo', [id])}` : '';
    if (endedAt) throw new Error(`Run "${id}" has already ended: it is ${state}.${advice}`);
    await run.cancel({ undo, by: osUser() });
    say('Cancelling. Any write in flight finishes first.');

    // Only a worker can end the run, and an interrupted one has none. A deployment's queue is left to its own workers.
    const localAgents =
      ownerOf(temporal, taskQueue) === 'this folder' && (builtInAgents(agent) ?? (await agentsFromFile(agents)));
    const canServe = localAgents && serves(localAgents, agent);
    const signal = catchInterrupts();
    const wait = async () => {
      while (!(await run.describe()).endedAt) {
        if (signal.aborted) return undefined;
        if (!canServe && !(await hasWorker(client, taskQueue))) return undefined;
        await sleep(200);
      }
      return endingOf(run);
    };
    const ending = await (canServe ? withWorkerFor({ client, temporal, localAgents, taskQueue }, [id], wait) : wait());

    if (json) printJson(ending ?? { runId: id, status: 'cancelling' });
    else if (ending) printLines(endingLines(ending));
    if (ending)
      process.exitCode = ending.status === 'cancelled' && !anythingStands(ending.undo) ? EXIT.completed : EXIT.failed;
    else if (signal.aborted) process.exitCode = EXIT.interrupted;
    else
      say(
        `${noWorker(taskQueue)} The cancel is kept for the next one, or for: ${command('resume', [id], ['--agents', 'FILE'])}`,
      );
  });

async function endingOf(run: AgentRun): Promise<RunEnding | undefined> {
  let ending: RunEnding | undefined;
  // A run that was retried has earlier endings.
  for await (const event of run.events()) if (event.type === 'end' && event.runId === run.id) ending = event.ending;
  return ending;
}
