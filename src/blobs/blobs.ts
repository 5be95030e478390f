/** The bytes of files, stored beside history and encoded as history is. */
import type { Client } from '@temporalio/client';
import type { DataConverter, Payload } from '@temporalio/common';
import { refuseEncrypted } from '../encryption/codec';
import { type BlobOwner, type BlobRef, threadWorkflowId } from '../protocol';
import { waitingOutOutage } from './outage';
import { type BlobStore, DRIVER_NAME } from './store';

/** Both methods reject with a BlobError. */
export interface Blobs {
  /** Tries once. With `until`, it waits for a store that is down until that signal aborts. */
  put(data: Uint8Array, owner: BlobOwner, until?: AbortSignal): Promise<BlobRef>;
  get(ref: BlobRef, signal?: AbortSignal): Promise<Uint8Array>;
}

export const storeIn = (converter?: Pick<DataConverter, 'externalStorage'>): BlobStore | undefined =>
  (converter?.externalStorage?.getDriver(DRIVER_NAME) ?? undefined) as BlobStore | undefined;

/** Undefined if the client has no store. */
export function blobsOf({ options: { namespace, loadedDataConverter } }: Client): Blobs | undefined {
  const store = storeIn(loadedDataConverter);
  if (!store) return undefined;
  const { payloadCodecs } = loadedDataConverter;
  return {
    async put(data, { runId, thread }, until) {
      let payloads: Payload[] = [{ metadata: { encoding: Buffer.from('binary/plain') }, data }];
      for (const codec of payloadCodecs) payloads = await codec.encode(payloads);
      const owner = thread === undefined ? runId : threadWorkflowId(thread);
      const write = () => store.write(namespace, owner, payloads[0]!, until);
      return until ? waitingOutOutage(write, until) : write();
    },
    async get(ref, signal) {
      let payloads = [await store.read(namespace, ref, signal)];
      for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
      refuseEncrypted(payloads[0]!);
      return payloads[0]!.data!;
    },
  };
}
