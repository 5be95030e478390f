/** From the one setting to a data converter that has the store. */
import fs from 'node:fs';
import path from 'node:path';
import { type DataConverter, ExternalStorage } from '@temporalio/common';
import type { Backend } from './backend';
import { storeIn } from './blobs';
import { StoreSettingError } from './errors';
import { FolderBackend } from './folder';
import { S3Backend } from './s3';
import { BlobStore } from './store';

/**
 * Just under the 2 MiB that Temporal takes. All that fits stays in history, where the UI and clients with no store read
 * it. So the answer to a query leaves no blob behind, and recording a write's result never depends on the store.
 */
const LARGE_PAYLOAD_BYTES = 2_000_000;

/** A data converter that keeps files, and what `base` produces that is too large for history, at `location`. */
export function blobStore(location: string, base: DataConverter = {}): DataConverter {
  const store = new BlobStore(backendAt(location.trim()));
  const own = base.externalStorage;
  // External storage of the user's own goes on taking the payloads.
  const storage = own
    ? { ...own, drivers: [...own.drivers, store] }
    : { drivers: [store], payloadSizeThreshold: LARGE_PAYLOAD_BYTES };
  return { ...base, externalStorage: new ExternalStorage(storage) };
}

/** Adds the store that the option or the environment names, unless the converter has one. */
export function withConfiguredStore(option: string | undefined, base?: DataConverter): DataConverter | undefined {
  const location = option?.trim() || process.env.HOLDFAST_BLOB_STORE?.trim();
  return location && !storeIn(base) ? blobStore(location, base) : base;
}

function backendAt(location: string): Backend {
  if (/^s3:/i.test(location)) return new S3Backend(location);
  if (!location || /^\w+:\/\//.test(location))
    throw new StoreSettingError(
      'HOLDFAST_BLOB_STORE or `blobStore` takes the path of a folder, or s3://BUCKET/PREFIX.',
    );
  const folder = path.resolve(location);
  if (!fs.statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new StoreSettingError(
      `The blob store ${folder} is not a folder. Create or mount it, or change HOLDFAST_BLOB_STORE.`,
    );
  return new FolderBackend(folder);
}
