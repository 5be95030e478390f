import { withRuns } from '../temporal';
import { print, printJson } from '../terminal';

export const deleteThread = (thread: string, { json }: { json?: boolean }): Promise<void> =>
  withRuns(async (client) => {
    await client.deleteThread(thread);
    if (json) printJson({ thread, deleted: true });
    else print(`Thread "${thread}" is gone. Its next run starts afresh.`);
  });
