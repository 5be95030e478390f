/** A blob's key is `NAMESPACE/OWNER/HASH`, and a reference is its last two parts. Stores hold this layout: keep it. */
import { createHash } from 'node:crypto';
import type { BlobRef } from '../protocol';

const REF = '[0-9a-f]{32}/[0-9a-f]{64}';
const WHOLE_REF = new RegExp(`^${REF}$`);

export const sha256 = (data: string | Uint8Array): string => createHash('sha256').update(data).digest('hex');

export const isRef = (value: unknown): value is BlobRef => typeof value === 'string' && WHOLE_REF.test(value);

/** Every reference in a text, whatever shape holds it. */
export const refsIn = (text: string): BlobRef[] => text.match(new RegExp(REF, 'g')) ?? [];

export const namespacePrefix = (namespace: string): string =>
  `${encodeURIComponent(namespace).replaceAll('.', '%2E')}/`;

export const ownerPrefix = (workflowId: string): string => `${sha256(workflowId).slice(0, 32)}/`;

/** The `ownerPrefix` that a reference starts with. */
export const ownerOf = (ref: BlobRef): string => ref.slice(0, ref.indexOf('/') + 1);
