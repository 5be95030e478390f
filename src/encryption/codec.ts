/** AES-256-GCM for every payload. Histories hold this format: change nothing about it. */
import { createCipheriv, createDecipheriv, createHash, createHmac, hkdfSync, randomBytes } from 'node:crypto';
import type { DataConverter, Payload, PayloadCodec } from '@temporalio/common';

const ENCODING = 'binary/encrypted';
const KEY_ID = 'encryption-key-id';
const CIPHER = 'aes-256-gcm';
const IV_BYTES = 12;
const TAG_BYTES = 16;

/** A key is malformed, missing or not the one that encrypted the data. */
export class EncryptionError extends Error {
  override name = 'EncryptionError';
}

/** A data converter that encrypts what `base` produces. The first key encrypts, and all of them decrypt. */
export function encryption(keys: readonly string[], base: DataConverter = {}): DataConverter {
  return {
    ...base,
    failureConverterPath: base.failureConverterPath ?? require.resolve('./failure-converter'),
    payloadCodecs: [...(base.payloadCodecs ?? []), new EncryptionCodec(keys)],
  };
}

const textOf = (payload: Payload, field: string): string => Buffer.from(payload.metadata?.[field] ?? []).toString();

/** For a payload that has passed all codecs. The SDK would only say "Unknown encoding". */
export function refuseEncrypted(payload: Payload): void {
  if (textOf(payload, 'encoding') !== ENCODING) return;
  throw new EncryptionError(
    'This data is encrypted, and no key was given. Set HOLDFAST_ENCRYPTION_KEYS or `encryptionKeys`.',
  );
}

/** A payload as bytes: its metadata as one line of JSON, then its data. */
export function pack({ metadata, data }: Payload): Buffer {
  const fields = Object.entries(metadata ?? {}).map(([name, value]) => [name, Buffer.from(value).toString('base64')]);
  return Buffer.concat([Buffer.from(`${JSON.stringify(fields)}\n`), data ?? Buffer.alloc(0)]);
}

export function unpack(bytes: Buffer): Payload {
  const end = bytes.indexOf('\n');
  const fields = JSON.parse(bytes.toString('utf8', 0, end)) as [string, string][];
  const metadata = Object.fromEntries(fields.map(([name, value]) => [name, Buffer.from(value, 'base64')]));
  return { metadata, data: bytes.subarray(end + 1) };
}

interface Key {
  id: string;
  secret: Buffer;
}

function parseKey(text: unknown, index: number): Key {
  const base64 = typeof text === 'string' ? text.trim() : '';
  if (!/^[\w+/-]{43}=?$/.test(base64)) {
    throw new EncryptionError(
      `Encryption key ${index + 1} is not 32 bytes in base64. Make one with: openssl rand -base64 32`,
    );
  }
  const secret = Buffer.from(base64, 'base64');
  return { id: createHash('sha256').update(secret).digest('hex').slice(0, 8), secret };
}

export class EncryptionCodec implements PayloadCodec {
  /** Private at run time too, so that logging a client or its options prints no key. */
  readonly #keys: Key[];

  constructor(keys: readonly string[]) {
    if (!Array.isArray(keys) || keys.length === 0)
      throw new EncryptionError('Expected a list of encryption keys. It needs at least one: openssl rand -base64 32');
    this.#keys = keys.map(parseKey);
  }

  encode = (payloads: Payload[]) => Promise.resolve().then(() => payloads.map((each) => this.encrypt(each)));
  decode = (payloads: Payload[]) => Promise.resolve().then(() => payloads.map((each) => this.decrypt(each)));

  /** Keyed hashes of `text`, by the id of each key, the first key's first. Without the key, nobody can test a guess. */
  fingerprintsOf(text: string): { keyId: string; hash: string }[] {
    return this.#keys.map(({ id, secret }) => {
      const hashKey = Buffer.from(hkdfSync('sha256', secret, '', 'holdfast search attributes', 32));
      return { keyId: id, hash: createHmac('sha256', hashKey).update(text).digest('hex').slice(0, 32) };
    });
  }

  private encrypt(payload: Payload): Payload {
    const { id, secret } = this.#keys[0]!;
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(CIPHER, secret, iv);
    const data = Buffer.concat([iv, cipher.update(pack(payload)), cipher.final(), cipher.getAuthTag()]);
    return { metadata: { encoding: Buffer.from(ENCODING), [KEY_ID]: Buffer.from(id) }, data };
  }

  /** Plain payloads pass: runs from before encryption was on, and signals from the Temporal UI or CLI. */
  private decrypt(payload: Payload): Payload {
    if (textOf(payload, 'encoding') !== ENCODING) return payload;
    const id = textOf(payload, KEY_ID);
    const key = this.#keys.find((each) => each.id === id);
    if (!key) {
      const known = this.#keys.map((each) => each.id).join(', ');
      throw new EncryptionError(
        `This data was encrypted with key ${JSON.stringify(id)}, which is not among the keys given (${known}). Add it to HOLDFAST_ENCRYPTION_KEYS or \`encryptionKeys\`.`,
      );
    }
    const data = Buffer.from(payload.data ?? []);
    try {
      const decipher = createDecipheriv(CIPHER, key.secret, data.subarray(0, IV_BYTES), { authTagLength: TAG_BYTES });
      decipher.setAuthTag(data.subarray(-TAG_BYTES));
      return unpack(Buffer.concat([decipher.update(data.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]));
    } catch (cause) {
      throw new EncryptionError(`Data that was encrypted with key "${id}" is damaged or was changed.`, { cause });
    }
  }
}
