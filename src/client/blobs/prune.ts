import { z } from 'zod';
import { duration, options } from '../../agent/definition';
import { BlobError, SET_A_STORE } from '../../blobs';
import type { StoredBlob } from '../../blobs/backend';
import { ownerOf } from '../../blobs/keys';
import type { ListedBlob, BlobStore } from '../../blobs/store';
import type { BlobRef, Duration } from '../../protocol';
import { RunNotFoundError } from '../errors';
import { candidates } from '../filter/query';
import type { Server } from '../transport/server';
import { ownersOfServer, refuseUnmarked } from './ownership';
import { referencesOf } from './references';

export interface PruneOptions {
  /** Spares what was written since. Default `1d`. At least `1h`, because a blob is written before history names it. */
  olderThan?: Duration;
  /** Counts, and deletes nothing. */
  dryRun?: boolean;
  /** Makes blobs this server's, to be pruned as its own: `unmarked` ones, or those of a server that is gone, by its id. */
  claim?: string;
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
  claim: z.string().min(1).optional(),
});

/** Deletes the old blobs that no history of the namespace names. It deletes none unless it has read them all. */
export async function pruneBlobs(server: Server, given: z.output<typeof pruneOptions>): Promise<PruneReport> {
  const { store, namespace } = server;
  if (!store) throw new BlobError('no_store', `There is no blob store to prune. ${SET_A_STORE}`);
  server.checkOwnsStore();
  const cutoff = Date.now() - given.olderThan;
  const all: ListedBlob[] = [];
  for await (const blob of store.list(namespace)) all.push(blob);
  const { owners, marks } = await ownersOfServer(server, store, all, given);
  const old = all.filter(({ writtenAt }) => writtenAt.getTime() < cutoff);
  const unusedRefs = await unusedAmong(server, new Set(old.map(({ ref }) => ref)));
  const unused = old.filter(({ ref }) => unusedRefs.has(ref));
  refuseUnmarked(store, unused, owners);

  const report = { pruned: 0, bytes: 0, kept: all.length };
  for (const blob of unused) {
    // The same bytes may have been stored again, for a history that was read before that.
    if (await isWrittenSince(store, blob, cutoff)) continue;
    if (!given.dryRun) await store.delete(blob);
    report.pruned++;
    report.kept--;
    report.bytes += blob.bytes;
  }

  // A mark goes in the prune after the one that took its owner's last blob.
  const withBlobs = new Set(all.map(({ ref }) => ownerOf(ref)));
  for (const mark of marks.filter(({ owner }) => !withBlobs.has(owner)))
    if (!given.dryRun && !(await isWrittenSince(store, mark, cutoff))) await store.delete(mark);
  return report;
}

async function isWrittenSince(store: BlobStore, stored: StoredBlob, time: number): Promise<boolean> {
  const writtenAt = await store.writtenAt(stored);
  return writtenAt !== undefined && writtenAt.getTime() >= time;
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
