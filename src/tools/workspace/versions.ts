/** Tells whether a file is still the one whose diff a person approved. */
import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { ToolError } from '../../agent/errors';
import type { Place } from './paths';

const MAX_OWN_VERSIONS = 500;

/**
 * The versions through which a run's own approved changes took a file, with no other change between them. The diffs of
 * one reply are all made before the first is applied. A worker that does not know of the earlier ones refuses the rest.
 */
const ownVersions = new LRUCache<string, string[]>({ max: 1_000 });

/** With no `content`, the file does not exist. */
export const versionOf = ({ name }: Place, content?: Buffer): string =>
  createHash('sha256')
    .update(content ? `${name}\0` : name)
    .update(content ?? '')
    .digest('base64url');

function leadingTo(runId: string, { file }: Place, version: string): string[] {
  const own = ownVersions.get(`${runId} ${file}`);
  return own?.at(-1) === version ? own : [version];
}

export function noteChange(runId: string, place: Place, before: string, after: string): void {
  ownVersions.set(`${runId} ${place.file}`, [...leadingTo(runId, place, before), after].slice(-MAX_OWN_VERSIONS));
}

export function checkUnchanged(runId: string, place: Place, approved: string, now: string): void {
  if (leadingTo(runId, place, now).includes(approved)) return;
  throw new ToolError(
    'failed',
    `"${place.name}" has changed since the diff that was approved, so nothing was written.`,
    {
      hint: 'Read the file again, and make your change to what it holds now.',
    },
  );
}
