/** Where clients and workers connect, and how they encode what they send. */
import fs from 'node:fs';
import path from 'node:path';
import type { DataConverter } from '@temporalio/common';
import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';
import { check } from './agent/definition';
import { taskQueueName } from './agent/ids';
import { storeIn } from './blobs/blobs';
import { blobStore, withConfiguredStore } from './blobs/setting';
import { findEmbeddedServer, homeOf } from './embedded/link';
import { encryption, EncryptionError } from './encryption/codec';
import { DEFAULT_TASK_QUEUE } from './protocol';

const DEFAULT_ADDRESS = 'localhost:7233';

export interface ConnectOptions {
  /** Default: TEMPORAL_ADDRESS or Temporal's profile, then this folder's embedded server, then localhost:7233. */
  address?: string;
  /** Default: TEMPORAL_NAMESPACE or Temporal's profile, then `default`. */
  namespace?: string;
  /** Default: HOLDFAST_TASK_QUEUE, then `holdfast`. */
  taskQueue?: string;
  /** Each is 32 bytes in base64. The first encrypts and all decrypt. Default: HOLDFAST_ENCRYPTION_KEYS. */
  encryptionKeys?: string[];
  /**
   * A folder or `s3://bucket/prefix` for files and large content. Default: HOLDFAST_BLOB_STORE, then `.holdfast/blobs`
   * on this folder's embedded server.
   */
  blobStore?: string;
  /** Your own converter. With encryption keys too, its output is then encrypted. */
  dataConverter?: DataConverter;
}

export interface ResolvedConnection {
  /** Suits both `Connection.connect` and `NativeConnection.connect`. */
  connection: ClientConnectConfig['connectionOptions'] & { address: string };
  namespace: string;
  taskQueue: string;
  dataConverter?: DataConverter;
  /** A store is set and an address is not, so the store may hold the blobs of another server. */
  storeMayBeForeign: boolean;
}

export async function resolveConnection(options: ConnectOptions = {}): Promise<ResolvedConnection> {
  const { connectionOptions, namespace } = loadSettings();
  const keys = options.encryptionKeys ?? keysOfEnvironment();
  const encrypting = keys ? encryption(keys, options.dataConverter) : options.dataConverter;
  const converter = withConfiguredStore(options.blobStore, encrypting);
  const address = options.address || connectionOptions.address;
  const embedded = await findEmbeddedServer(process.cwd());
  const isEmbedded = embedded && (!address || address.replace(/^localhost:/, '127.0.0.1:') === embedded);
  const dataConverter = isEmbedded && !storeIn(converter) ? withEmbeddedStore(converter) : converter;
  return {
    connection:
      embedded && !address ? { address: embedded } : { ...connectionOptions, address: address || DEFAULT_ADDRESS },
    namespace: options.namespace || namespace || 'default',
    taskQueue: taskQueueOf(options),
    dataConverter,
    storeMayBeForeign: !address && storeIn(converter) !== undefined,
  };
}

export const taskQueueOf = ({ taskQueue }: ConnectOptions): string =>
  check('task queue', taskQueueName, taskQueue || process.env.HOLDFAST_TASK_QUEUE || DEFAULT_TASK_QUEUE);

/** The address in TEMPORAL_ADDRESS or in Temporal's profile, if there is one. */
export const configuredAddress = (): string | undefined => loadSettings().connectionOptions.address || undefined;

function withEmbeddedStore(base?: DataConverter): DataConverter {
  const folder = path.join(homeOf(process.cwd()), 'blobs');
  fs.mkdirSync(folder, { recursive: true });
  const converter = blobStore(folder, base);
  storeIn(converter)!.isEmbedded = true;
  return converter;
}

function keysOfEnvironment(): string[] | undefined {
  const text = process.env.HOLDFAST_ENCRYPTION_KEYS;
  // An empty value is most often a secret that failed to load, and going on would store history in the clear.
  if (text !== undefined && !/[^\s,]/.test(text)) {
    throw new EncryptionError(
      'HOLDFAST_ENCRYPTION_KEYS is set but empty. Give it a key, or unset it to store history unencrypted.',
    );
  }
  return text?.split(',');
}

function loadSettings(): ClientConnectConfig {
  try {
    return loadClientConnectConfig();
  } catch (error) {
    const file = process.env.TEMPORAL_CONFIG_FILE || 'temporal.toml';
    // A TOML error goes on to quote the file, which may hold an API key.
    const [problem] = (error as Error).message.split('\n');
    const cause =
      error instanceof TypeError ? 'it has no profile. Add a [profile.default] section or remove it' : problem;
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`Could not read Temporal's settings (${file} and TEMPORAL_* variables): ${cause}.`);
  }
}
