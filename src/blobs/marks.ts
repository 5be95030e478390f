/**
 * A mark is an empty object, `.servers/NAMESPACE/OWNER/SERVER`, which says that a Temporal server's workflow has blobs
 * here. No namespace's prefix has a dot. Stores hold this layout: keep it.
 */
import type { WorkflowService } from '@temporalio/client';
import type { StoredBlob } from './backend';
import { namespacePrefix } from './keys';

export interface Mark extends StoredBlob {
  owner: string;
  server: string;
}

/** A write waits this long for Temporal to say who it is. */
const PATIENCE_MS = 5_000;

export const marksPrefix = (namespace: string): string => `.servers/${namespacePrefix(namespace)}`;

/** Undefined for any other object, such as what a write that was cut short left. */
export function asMark(stored: StoredBlob): Mark | undefined {
  const [, owner, server] = /\/([0-9a-f]{32}\/)([\w-]+)$/.exec(stored.key) ?? [];
  return owner && server ? { ...stored, owner, server } : undefined;
}

/** A server is known by its namespace's id. That outlasts a new address, and differs between namespaces of one name. */
export async function serverIdOf(service: WorkflowService, namespace: string): Promise<string> {
  const { namespaceInfo } = await service.describeNamespace({ namespace });
  if (!namespaceInfo?.id) throw new Error(`Temporal gives no id for the namespace ${JSON.stringify(namespace)}.`);
  return namespaceInfo.id.replace(/[^\w-]/g, '_');
}

/** Asks until it has had an answer. A write does not fail for lack of one: a prune spares a blob that has no mark. */
export function serverIdIfKnown(service: WorkflowService, namespace: string): () => Promise<string | undefined> {
  let known: string | undefined;
  const ask = () =>
    new Promise<string | undefined>((resolve) => {
      const timer = setTimeout(() => resolve(undefined), PATIENCE_MS);
      void serverIdOf(service, namespace)
        .then(
          (id) => resolve((known = id)),
          () => resolve(undefined),
        )
        .finally(() => clearTimeout(timer));
    });
  return async () => known ?? (await ask());
}
