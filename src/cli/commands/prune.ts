import type { PruneOptions } from '../../client';
import { count } from '../render/format';
import { print, printJson } from '../render/terminal';
import { withRuns } from '../session/temporal';

export const prune = ({ json, ...options }: PruneOptions & { json?: boolean }): Promise<void> =>
  withRuns(async (client) => {
    const report = await client.pruneBlobs(options);
    if (json) return printJson(report);
    const pruned = `${count(report.pruned, 'blob')} (${(report.bytes / 1e6).toFixed(1)} MB)`;
    print(
      `${options.dryRun ? 'Would delete' : 'Deleted'} ${pruned}. In use or too new: ${count(report.kept, 'blob')}.`,
    );
  });
