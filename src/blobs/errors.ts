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

/** How every message that asks for a store ends. */
export const SET_A_STORE =
  'Set HOLDFAST_BLOB_STORE or `blobStore` to the same folder or S3 bucket in clients and workers.';
