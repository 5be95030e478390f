/** Names bytes in the blob store: the hash of their owner's workflow id, a slash, and their own hash. */
export type BlobRef = string;

/** Whose blob it is: the thread's, if the run or its topmost caller is on one. It is deleted with its owner. */
export interface BlobOwner {
  runId: string;
  thread?: string;
}
