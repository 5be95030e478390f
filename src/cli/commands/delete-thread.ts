import { withRuns } from '../session/temporal';
import { print, printJson } from '../render/terminal';

export const deleteThread = (thread: string, { runs, json }: { runs?: boolean; json?: boolean }): Promise<void> =>
  withRuns(async (client) => {
    const deleted = await client.deleteThread(thread, { runs });
    if (json) printJson({ thread, deleted });
    else print(deleted ? `Thread "${thread}" is gone. Its next run starts afresh.` : `There is no thread "${thread}".`);
  });
