import { z } from 'zod';
import { duration, options } from '../../agent/definition';
import { BlobError, SET_A_STORE } from '../../blobs';
import type { ListedBlob } from '../../blobs/store';
import type { BlobRef, Duration } from '../../protocol';
import { RunNotFoundError } from '../errors';
import { candidates } from '../filter/query';
import type { Server } from '../transport/server';
import { referencesOf } from './references';

export interface PruneOptions {
  /** Spares what was written since. Default `1d`. At least `1h`, because a blob is written before history names it. */
  olderThan?: Duration;
  /** Counts, and deletes nothing. */
  dryRun?: boolean;
}

export interface PruneReport {
  /** How many blobs nothing referred to, and their size. */
  pruned: number;
  bytes: number;
  kept: number;
}

const HOUR_MS = 3_600_000;

export const pruneOptions = options({
  olderThan: duration
    .refine((ms) => ms >= HOUR_MS, 'expected at least 1h, since a run in flight may be about to refer to a new blob')
    .default(24 * HOUR_MS),
  dryRun: z.boolean().optional(),
});

/** Deletes the old blobs that no history of the namespace names. It deletes none unless it has read them all. */
export async function pruneBlobs(server: Server, given: z.output<typeof pruneOptions>): Promise<PruneReport> {
  const { store, namespace } = server;
  if (!store) throw new BlobError('no_store', `There is no blob store to prune. ${SET_A_STORE}`);
  server.checkOwnsStore();
  const cutoff = Date.now() - given.olderThan;
  const all: ListedBlob[] = [];
  for await (const blob of store.list(namespace)) all.push(blob);
  const old = all.filter(({ writtenAt }) => writtenAt.getTime() < cutoff);
  const unused = await unusedAmong(server, new Set(old.map(({ ref }) => ref)));

  const report = { pruned: 0, bytes: 0, kept: all.length };
  for (const blob of old.filter(({ ref }) => unused.has(ref))) {
    // The same bytes may have been stored again, for a history that was read before that.
    const writtenAt = await store.writtenAt(blob);
    if (writtenAt && writtenAt.getTime() >= cutoff) continue;
    if (!given.dryRun) await store.delete(blob);
    report.pruned++;
    report.kept--;
    report.bytes += blob.bytes;
  }
  return report;
}

async function unusedAmong(server: Server, unused: Set<BlobRef>): Promise<Set<BlobRef>> {
  for await (const info of candidates(server, '')) {
    if (unused.size === 0) break;
    try {
      const execution = { id: info.execution!.workflowId!, executionId: info.execution!.runId! };
      for await (const ref of referencesOf(server, execution, info.type!.name!)) unused.delete(ref);
    } catch (cause) {
      if (cause instanceof RunNotFoundError) continue;
      const id = JSON.stringify(info.execution!.workflowId);
      const why = (cause as Error).message;
      throw new Error(`Nothing was pruned, because the history of ${id} cannot be read. ${why}`, { cause });
    }
  }
  return unused;
}
