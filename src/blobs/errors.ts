import { ExternalStorageDriverError, ExternalStorageNotConfiguredError } from '@temporalio/common';

/** `unavailable` passes, and is waited out. The others stay until somebody restores the blob or sets the store. */
export type BlobErrorCode = 'missing' | 'damaged' | 'unavailable' | 'no_store';

export class BlobError extends Error {
  override name = 'BlobError';

  constructor(
    readonly code: BlobErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The setting names no store that can be used. */
export class StoreSettingError extends Error {
  override name = 'StoreSettingError';
}

/** How every message that asks for a store ends. */
export const SET_A_STORE =
  'Set HOLDFAST_BLOB_STORE or `blobStore` to the same folder or S3 bucket in clients and workers.';

/** The SDK's errors for a payload in external storage name neither the cause nor the setting. */
export function withBlobCause(error: unknown): unknown {
  if (error instanceof ExternalStorageNotConfiguredError)
    return new BlobError('no_store', `This data is in a blob store, and none is set here. ${SET_A_STORE}`);
  return error instanceof ExternalStorageDriverError && error.cause instanceof BlobError ? error.cause : error;
}
