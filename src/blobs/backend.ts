export interface StoredBlob {
  key: string;
  bytes: number;
  writtenAt: Date;
}

/** A place that holds bytes under keys with slashes. Each method throws if the place cannot be reached. */
export interface Backend {
  /** For messages. It holds no secret. */
  readonly location: string;
  /** Writes all or nothing, also if the key exists: a prune spares what was written lately. */
  write(key: string, data: Uint8Array, signal: AbortSignal): Promise<void>;
  /** Undefined if there is no such key. */
  read(key: string, signal: AbortSignal): Promise<Uint8Array | undefined>;
  /** Undefined if there is no such key. */
  writtenAt(key: string, signal: AbortSignal): Promise<Date | undefined>;
  /** `prefix` ends with a slash. */
  list(prefix: string): AsyncIterable<StoredBlob>;
  /** Does nothing if there is no such key. */
  delete(key: string, signal: AbortSignal): Promise<void>;
}
