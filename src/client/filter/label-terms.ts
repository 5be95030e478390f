/**
 * How labels go into the search attribute, which Temporal never encrypts. With Holdfast's encryption they are keyed
 * hashes. With a codec of the user's own there is no key to hash with, so they are left out.
 */
import type { Client } from '@temporalio/client';
import { EncryptionCodec } from '../../encryption/codec';
import { type Labels, SEARCH_ATTRIBUTES, termsOf } from '../../protocol';

const { labels: ATTRIBUTE } = SEARCH_ATTRIBUTES;

export const mayHave = (attribute: string, value: string): string =>
  `(${attribute} = '${value}' OR ${attribute} IS NULL)`;

/** Lets a client with no key meet these workflows too, and say that a key is missing. */
const HASHED = '#hashed';

const keyTerm = (keyId: string): string => `#key=${keyId}`;

/** For each label, its hash under each key. Undefined if payloads are stored as they are. */
function fingerprintsOf({ options }: Client, labels: Labels = {}) {
  const codecs = options.loadedDataConverter.payloadCodecs;
  if (codecs.length === 0) return undefined;
  const codec = codecs.find((each) => each instanceof EncryptionCodec);
  return codec ? Object.entries(labels).map((label) => codec.fingerprintsOf(JSON.stringify(label))) : [];
}

/** The entries for a workflow with these labels. Hashes come with a term that names their key. */
export function labelTerms(client: Client, labels?: Labels): string[] {
  const hashed = fingerprintsOf(client, labels)?.map(([first]) => first!);
  if (!hashed) return termsOf({ labels });
  return hashed[0] ? [HASHED, keyTerm(hashed[0].keyId), ...hashed.map(({ hash }) => `#${hash}`)] : [];
}

/** Clauses of a query that leave out workflows with other labels. One that was indexed under none of our keys stays in. */
export function labelClauses(client: Client, labels?: Labels): string[] {
  const hashed = fingerprintsOf(client, labels);
  if (!hashed) return termsOf({ labels }).map((term) => `(${mayHave(ATTRIBUTE, term)} OR ${ATTRIBUTE} = '${HASHED}')`);
  return hashed.map((byKey) => {
    const matches = byKey.map(({ hash }) => `${ATTRIBUTE} = '#${hash}'`);
    const isUnderNoKey = byKey.map(({ keyId }) => `${ATTRIBUTE} != '${keyTerm(keyId)}'`).join(' AND ');
    return `(${matches.join(' OR ')} OR ${ATTRIBUTE} IS NULL OR (${isUnderNoKey}))`;
  });
}
