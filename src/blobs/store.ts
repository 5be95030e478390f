import type { WorkflowService } from '@temporalio/client';
import type { Payload, StorageDriver, StorageDriverClaim } from '@temporalio/common';
import { pack, unpack } from '../encryption/codec';
import type { BlobRef } from '../protocol';
import type { Backend, StoredBlob } from './backend';
import { BlobError } from './errors';
import { isRef, namespacePrefix, ownerPrefix, sha256 } from './keys';
import { asMark, type Mark, marksPrefix, serverIdIfKnown } from './marks';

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
  /** The folder's own store on the folder's own server, so that even a blob with no mark is that server's. */
  isEmbedded = false;
  readonly #serverIds = new Map<string, () => Promise<string | undefined>>();

  constructor(private readonly backend: Backend) {}

  get location(): string {
    return this.backend.location;
  }

  /** Names the server that the namespace's writes are marked with. It is not asked before the first of them. */
  useWith(service: WorkflowService, namespace: string): void {
    this.#serverIds.set(namespace, serverIdIfKnown(service, namespace));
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
    const server = await this.#serverIds.get(namespace)?.();
    if (server) await this.mark(namespace, ownerPrefix(workflowId), server, signal);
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

  mark(namespace: string, owner: string, server: string, signal?: AbortSignal): Promise<void> {
    const key = marksPrefix(namespace) + owner + server;
    return this.reach((inTime) => this.backend.write(key, new Uint8Array(), inTime), signal);
  }

  /** The marks of a namespace, or of one owner in it. */
  async marks(namespace: string, owner = ''): Promise<Mark[]> {
    const marks = [];
    try {
      for await (const stored of this.backend.list(marksPrefix(namespace) + owner)) marks.push(asMark(stored));
    } catch (cause) {
      throw this.unavailable(cause);
    }
    return marks.filter((mark) => mark !== undefined);
  }

  /**
   * The blobs of a namespace, or of one workflow in it. Whatever else lies there is left out. For one workflow it throws
   * if another server has stored blobs under the same id, since the two cannot be told apart.
   */
  async *list(namespace: string, workflowId?: string): AsyncIterable<ListedBlob> {
    if (workflowId !== undefined) await this.refuseShared(namespace, workflowId);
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

  private async refuseShared(namespace: string, workflowId: string): Promise<void> {
    const marks = await this.marks(namespace, ownerPrefix(workflowId));
    if (marks.length === 0) return;
    const own = await this.#serverIds.get(namespace)?.();
    if (marks.every(({ server }) => server === own)) return;
    throw new Error(
      `The blobs of ${JSON.stringify(workflowId)} in ${this.location} may be another Temporal server's. Check TEMPORAL_ADDRESS, and give each server a folder or prefix of its own.`,
    );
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
