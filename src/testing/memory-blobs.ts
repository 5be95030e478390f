import type { Blobs } from '../blobs';
import { ownerPrefix, sha256 } from '../blobs/keys';

/** A blob store that lasts as long as one test run. */
export function memoryBlobs(): Blobs {
  const blobs = new Map<string, Uint8Array>();
  return {
    put(data, { runId }) {
      const ref = ownerPrefix(runId) + sha256(data);
      blobs.set(ref, data);
      return Promise.resolve(ref);
    },
    get: (ref) => Promise.resolve(blobs.get(ref)!),
  };
}
