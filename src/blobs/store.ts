import type { Payload, StorageDriver, StorageDriverClaim } from '@temporalio/common';
import { pack, unpack } from '../encryption/codec';
import type { BlobRef } from '../protocol';
import type { Backend, StoredBlob } from './backend';
import { BlobError } from './errors';
import { isRef, namespacePrefix, ownerPrefix, sha256 } from './keys';

/** Histories name the driver that stored a payload. */
export const DRIVER_NAME = 'holdfast';
/** A store that takes longer over one blob counts as down. */
const TIMEOUT_MS = 60_000;

export interface ListedBlob extends StoredBlob {
  ref: BlobRef;
}

/** Payloads that have passed the codecs, each named by its hash. It is also a driver of Temporal's external storage. */
export class BlobStore implements StorageDriver {
  readonly name = DRIVER_NAME;
  readonly type = 'holdfast.blobs';

  constructor(private readonly backend: Backend) {}

  private get location(): string {
    return this.backend.location;
  }

  store: StorageDriver['store'] = ({ target, limiter, abortSignal, ...context }, payloads) => {
    const namespace = target?.namespace ?? context.namespace!;
    const claim = async (payload: Payload): Promise<StorageDriverClaim> => ({
      claimData: { namespace, blob: await this.write(namespace, target?.id ?? '', payload, abortSignal) },
    });
    return Promise.all(payloads.map((payload) => limiter.permit(payload, () => claim(payload))));
  };

  retrieve: StorageDriver['retrieve'] = ({ limiter, abortSignal }, claims) => {
    const read = ({ claimData: { namespace = '', blob = '' } }: StorageDriverClaim) =>
      this.read(namespace, blob, abortSignal);
    return Promise.all(claims.map((claim) => limiter.permit(claim, () => read(claim))));
  };

  async write(namespace: string, workflowId: string, payload: Payload, signal?: AbortSignal): Promise<BlobRef> {
    const data = pack(payload);
    const ref = ownerPrefix(workflowId) + sha256(data);
    await this.reach((inTime) => this.backend.write(namespacePrefix(namespace) + ref, data, inTime), signal);
    return ref;
  }

  async read(namespace: string, ref: BlobRef, signal?: AbortSignal): Promise<Payload> {
    if (!isRef(ref)) throw new BlobError('missing', 'This is not a reference to a blob.');
    const key = namespacePrefix(namespace) + ref;
    const data = await this.reach((inTime) => this.backend.read(key, inTime), signal);
    if (!data) {
      const advice = 'Restore it, or check that all clients and workers have the same HOLDFAST_BLOB_STORE.';
      throw new BlobError('missing', `Blob ${key} is missing from ${this.location}. ${advice}`);
    }
    if (!ref.endsWith(sha256(data)))
      throw new BlobError(
        'damaged',
        `Blob ${key} in ${this.location} is damaged: it does not match its hash. Restore it.`,
      );
    return unpack(Buffer.from(data.buffer, data.byteOffset, data.length));
  }

  /** The blobs of a namespace, or of one workflow in it. Whatever else lies there is left out. */
  async *list(namespace: string, workflowId?: string): AsyncIterable<ListedBlob> {
    const prefix = namespacePrefix(namespace);
    try {
      for await (const blob of this.backend.list(prefix + (workflowId === undefined ? '' : ownerPrefix(workflowId)))) {
        // A write that was cut short leaves its temporary file, whose name has a suffix.
        const ref = blob.key.slice(prefix.length).replace(/\.\d+$/, '');
        if (isRef(ref)) yield { ...blob, ref };
      }
    } catch (cause) {
      throw this.unavailable(cause);
    }
  }

  writtenAt({ key }: StoredBlob): Promise<Date | undefined> {
    return this.reach((inTime) => this.backend.writtenAt(key, inTime));
  }

  delete({ key }: StoredBlob): Promise<void> {
    return this.reach((inTime) => this.backend.delete(key, inTime));
  }

  /** Does not wait for a call that ignores its signal, as one to a share that hangs does. */
  private async reach<Value>(call: (signal: AbortSignal) => Promise<Value>, given?: AbortSignal): Promise<Value> {
    const own = new AbortController();
    const abort = () => own.abort(new Error('It did not answer in time'));
    const timer = setTimeout(abort, TIMEOUT_MS);
    given?.addEventListener('abort', abort);
    try {
      given?.throwIfAborted();
      return await new Promise<Value>((resolve, reject) => {
        own.signal.addEventListener('abort', () => reject(own.signal.reason as Error));
        call(own.signal).then(resolve, reject);
      });
    } catch (cause) {
      throw this.unavailable(cause);
    } finally {
      clearTimeout(timer);
      given?.removeEventListener('abort', abort);
    }
  }

  private unavailable(cause: unknown): BlobError {
    const { message, code, name } = cause as NodeJS.ErrnoException;
    const why = (message || code || name).replace(/\.$/, '');
    return new BlobError('unavailable', `The blob store at ${this.location} is unavailable: ${why}.`, { cause });
  }
}
