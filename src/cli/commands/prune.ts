import type { PruneOptions } from '../../client';
import { UsageError } from '../exit';
import { count } from '../render/format';
import { print, printJson } from '../render/terminal';
import { setting } from '../session/env';
import { withRuns } from '../session/temporal';

export const prune = ({ json, ...options }: PruneOptions & { json?: boolean }): Promise<void> =>
  withRuns(async (client, { embedded }) => {
    // With production's store and no address, this folder's server would find all of production's blobs unused.
    if (embedded && setting('HOLDFAST_BLOB_STORE')) {
      throw new UsageError(
        "HOLDFAST_BLOB_STORE is set and TEMPORAL_ADDRESS is not, so the store may be another server's. Set both, or neither.",
      );
    }
    const report = await client.pruneBlobs(options);
    if (json) return printJson(report);
    const pruned = `${count(report.pruned, 'blob')} (${(report.bytes / 1e6).toFixed(1)} MB)`;
    print(
      `${options.dryRun ? 'Would delete' : 'Deleted'} ${pruned}. In use or too new: ${count(report.kept, 'blob')}.`,
    );
  });
