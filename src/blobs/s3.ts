import { createRequire } from 'node:module';
import type * as AwsSdk from '@aws-sdk/client-s3';
import type { Backend, StoredBlob } from './backend';
import { StoreSettingError } from './errors';

const SDK = '@aws-sdk/client-s3';
const PARAMETERS = ['endpoint', 'region'];

/** Blobs as objects. Credentials come from the AWS SDK's own sources. */
export class S3Backend implements Backend {
  readonly location: string;
  readonly #bucket: string;
  readonly #prefix: string;
  readonly #sdk: typeof AwsSdk;
  /** Private at run time too, so that logging a client or its options prints no credentials. */
  readonly #client: AwsSdk.S3Client;

  constructor(setting: string) {
    const { bucket, prefix, endpoint, region } = parse(setting);
    const { AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3 } = process.env;
    this.location = `s3://${bucket}/${prefix}`;
    this.#bucket = bucket;
    this.#prefix = prefix;
    this.#sdk = loadSdk();
    this.#client = new this.#sdk.S3Client({
      endpoint,
      region,
      // A server other than Amazon's seldom has a host name for each bucket.
      forcePathStyle: Boolean(endpoint || AWS_ENDPOINT_URL_S3 || AWS_ENDPOINT_URL),
      // Each read is checked against the blob's name, and not every server takes Amazon's checksums.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
    });
    this.#client.middlewareStack.add((next) => (request) => next(request).catch(nameTheSetting), { priority: 'high' });
  }

  async write(key: string, data: Uint8Array, abortSignal: AbortSignal): Promise<void> {
    await this.#client.send(new this.#sdk.PutObjectCommand({ ...this.object(key), Body: data }), { abortSignal });
  }

  async read(key: string, abortSignal: AbortSignal): Promise<Uint8Array | undefined> {
    const reading = this.#client.send(new this.#sdk.GetObjectCommand(this.object(key)), { abortSignal });
    return (await reading.catch(ignore('NoSuchKey')))?.Body?.transformToByteArray();
  }

  async writtenAt(key: string, abortSignal: AbortSignal): Promise<Date | undefined> {
    const reading = this.#client.send(new this.#sdk.HeadObjectCommand(this.object(key)), { abortSignal });
    return (await reading.catch(ignore('NotFound')))?.LastModified;
  }

  async *list(prefix: string): AsyncIterable<StoredBlob> {
    const request = { Bucket: this.#bucket, Prefix: this.#prefix + prefix };
    for await (const { Contents = [] } of this.#sdk.paginateListObjectsV2({ client: this.#client }, request)) {
      for (const { Key, Size, LastModified } of Contents)
        yield { key: Key!.slice(this.#prefix.length), bytes: Size!, writtenAt: LastModified! };
    }
  }

  async delete(key: string, abortSignal: AbortSignal): Promise<void> {
    await this.#client.send(new this.#sdk.DeleteObjectCommand(this.object(key)), { abortSignal });
  }

  private object(key: string) {
    return { Bucket: this.#bucket, Key: this.#prefix + key };
  }
}

function nameTheSetting(cause: Error): never {
  if (cause.message === 'Region is missing')
    throw new Error('It has no region. Set AWS_REGION, or add ?region=REGION to the store.', { cause });
  if (cause.name === 'CredentialsProviderError')
    throw new Error(`${cause.message}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or another source.`, { cause });
  throw cause;
}

const ignore = (name: string) => (error: Error) => {
  if (error.name === name) return undefined;
  throw error;
};

/** The message quotes nothing of the setting, since a wrong one may hold a secret. */
function parse(setting: string) {
  const [, bucket, path = '', query] = /^s3:\/\/([\w.-]+)(?:\/([^?#]*))?(?:\?(.*))?$/i.exec(setting) ?? [];
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const { endpoint, region } = parameters;
  const isKnown = Object.keys(parameters).every((name) => PARAMETERS.includes(name));
  if (!bucket || !isKnown || (endpoint && !(/^https?:\/\/[^@]+$/.test(endpoint) && URL.canParse(endpoint)))) {
    throw new StoreSettingError(
      'A blob store in S3 is written s3://BUCKET/PREFIX, and may end with ?endpoint=http://HOST:PORT&region=REGION. Credentials go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.',
    );
  }
  const prefix = path.split('/').flatMap((part) => (part ? `${part}/` : []));
  return { bucket, prefix: prefix.join(''), endpoint: endpoint || undefined, region: region || undefined };
}

/** An optional peer. Loaded this way, a bundler does not look for it. */
function loadSdk(): typeof AwsSdk {
  try {
    return createRequire(__filename)(SDK) as typeof AwsSdk;
  } catch (cause) {
    throw new StoreSettingError(`A blob store in S3 needs the package ${SDK}. Run: npm install ${SDK}`, { cause });
  }
}
