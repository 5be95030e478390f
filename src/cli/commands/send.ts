import { type AgentRun, type Delivery, SendError } from '../../client';
import type { Json } from '../../protocol';
import { UsageError } from '../exit';
import { command } from '../render/format';
import { print, printJson } from '../render/terminal';
import { readFiles } from '../session/read-files';
import { withRuns } from '../session/temporal';
import { osUser } from '../session/user';

interface Flags {
  id?: string;
  json?: boolean;
}

export async function send(
  runId: string,
  text: string,
  { id, json, file }: Flags & { file?: string[] },
): Promise<void> {
  const files = await readFiles(file);
  await deliver(runId, 'message', json, (run) => run.send(text, { id, files, by: osUser() }));
}

export const emit = (runId: string, event: string, payload: Json | undefined, { id, json }: Flags): Promise<void> =>
  deliver(runId, 'event', json, (run) => run.emit(event, payload, { id }));

const deliver = (runId: string, what: string, json: boolean | undefined, to: (run: AgentRun) => Promise<Delivery>) =>
  withRuns(async (client) => {
    const outcome = await to(client.get(runId)).catch((error: unknown) => {
      const isWrong = error instanceof SendError && (error.code === 'malformed' || error.code === 'too_large');
      throw isWrong ? new UsageError(error.message) : error;
    });
    if (json) printJson({ runId, outcome });
    else if (outcome === 'accepted') print(`The run has the ${what}.`);
    else
      print(`No worker has taken the ${what} yet. It is kept for the next one, or for: ${command('resume', [runId])}`);
  });
