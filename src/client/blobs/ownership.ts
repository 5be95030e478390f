/** Whose blobs a store holds. To one server, the blobs of another's runs look unused. */
import { ownerOf } from '../../blobs/keys';
import { type Mark, serverIdOf } from '../../blobs/marks';
import type { BlobStore, ListedBlob } from '../../blobs/store';
import type { Server } from '../transport/server';

/** What `claim` names for blobs that no server has marked. */
const UNMARKED = 'unmarked';

const howToClaim = (claim: string) => `prune once with --claim ${claim}, or \`claim: '${claim}'\` in code`;

/**
 * The owners of `blobs` that are known to be this server's, with those that `claim` takes over. Throws if any is another
 * server's. List the blobs first: a mark is written before its blob.
 */
export async function ownersOfServer(
  server: Server,
  store: BlobStore,
  blobs: ListedBlob[],
  { claim, dryRun }: { claim?: string; dryRun?: boolean },
): Promise<{ owners: Set<string>; marks: Mark[] }> {
  const { namespace } = server;
  const id = await server.call((service) => serverIdOf(service, namespace));
  const marks = await store.marks(namespace);
  const present = new Set(blobs.map(({ ref }) => ownerOf(ref)));
  const ownMarks = marks.filter((mark) => mark.server === id);
  const foreign = marks.filter((mark) => mark.server !== id && present.has(mark.owner));
  const owners = new Set(ownMarks.map(({ owner }) => owner));

  async function takeOver(owner: string, from?: Mark): Promise<void> {
    owners.add(owner);
    if (dryRun) return;
    await store.mark(namespace, owner, id);
    if (from) await store.delete(from);
  }

  for (const mark of foreign) if (mark.server === claim) await takeOver(mark.owner, mark);
  const other = foreign.find((mark) => mark.server !== claim)?.server;
  if (other) {
    throw new Error(
      `Nothing was pruned: the runs of another Temporal server use ${store.location} too, in its namespace ${JSON.stringify(namespace)} with the id ${other}. ` +
        `Check TEMPORAL_ADDRESS, and give each server a folder or prefix of its own. If that server is gone for good, ${howToClaim(other)}.`,
    );
  }
  if (claim === UNMARKED || store.isEmbedded)
    for (const owner of present) if (!owners.has(owner)) await takeOver(owner);
  return { owners, marks: ownMarks };
}

export function refuseUnmarked(store: BlobStore, unused: ListedBlob[], owners: Set<string>): void {
  const { length } = unused.filter(({ ref }) => !owners.has(ownerOf(ref)));
  if (length === 0) return;
  throw new Error(
    `Nothing was pruned: no run of this server uses ${length} of the blobs in ${store.location}, but nothing says which server wrote them, as with all that release 0.2.0 wrote. ` +
      `If no other Temporal server uses this store, ${howToClaim(UNMARKED)}.`,
  );
}
