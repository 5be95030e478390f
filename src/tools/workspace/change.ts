import { access, constants, mkdir, readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import pLimit from 'p-limit';
import { approvedBasis, type Preview } from '../../agent/basis';
import { ToolError } from '../../agent/errors';
import type { ToolContext } from '../../agent/tool';
import { locateFile, type Place } from './paths';
import type { Workspace } from './settings';
import { sliceBytes } from '../../text';
import { isBinary, PAGE_BYTES, withNotice } from './text';
import { checkUnchanged, noteChange, versionOf } from './versions';

const MAX_FILE_BYTES = 10_000_000;
const DIFF_MS = 300;

/** A change that is worked out but not made, so that the preview and the call share their code. */
export interface Change {
  place: Place;
  content: Buffer;
  result: string;
}

export async function locateToChange({ root, sandbox }: Workspace, path: string): Promise<Place> {
  const place = await locateFile(root, path);
  await sandbox?.checkWrite(place);
  return place;
}

export async function contentOf({ file, name, stats }: Place): Promise<Buffer> {
  if (!stats) return Buffer.alloc(0);
  if (stats.size <= MAX_FILE_BYTES) return readFile(file);
  throw new ToolError('failed', `"${name}" has ${stats.size} bytes, over the limit of ${MAX_FILE_BYTES}.`, {
    hint: 'Change it with a command.',
  });
}

/** Two runs that edit one file at once would otherwise both start from its old content. */
const oneAtATime = pLimit(1);

export const applyChange = (plan: () => Promise<Change>, context: ToolContext): Promise<string> =>
  oneAtATime(async () => {
    const { default: writeAtomically } = await import('write-file-atomic');
    const { place, content, result } = await plan();
    const basis = approvedBasis(context);
    const before = basis && versionOf(place, place.stats && (await contentOf(place)));
    if (before) checkUnchanged(context.runId, place, basis, before);
    context.signal.throwIfAborted();
    // A rename replaces even a read-only file.
    if (place.stats) await access(place.file, constants.W_OK);
    else await makeFolderFor(place);
    await writeAtomically(place.file, content);
    if (before) noteChange(context.runId, place, before, versionOf(place, content));
    return result;
  });

async function makeFolderFor({ file, name }: Place): Promise<void> {
  await mkdir(dirname(file), { recursive: true }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST' && error.code !== 'ENOTDIR') throw error;
    throw new ToolError('invalid_arguments', `"${name}" cannot be created: a part of its path is a file.`);
  });
}

export async function previewChange(plan: () => Promise<Change>): Promise<Preview> {
  try {
    const change = await plan();
    const { place } = change;
    const before = await contentOf(place);
    return { text: await diffOf(change, before), basis: versionOf(place, place.stats && before) };
  } catch (error) {
    // The call may work all the same, once an earlier call of the same reply has run.
    return { text: `No diff against the files as they are now: ${(error as Error).message}` };
  }
}

async function diffOf({ place, content }: Change, before: Buffer): Promise<string> {
  const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import('diff');
  const whole = `Replaces the ${before.length} bytes of "${place.name}" with ${content.length} bytes.`;
  if (place.stats && before.equals(content)) return `"${place.name}" already has this content.`;
  if (isBinary(before)) return `${whole} The file is binary.`;
  const patch = createTwoFilesPatch(
    place.stats ? `a/${place.name}` : '/dev/null',
    `b/${place.name}`,
    before.toString(),
    content.toString(),
    undefined,
    undefined,
    { context: 3, timeout: DIFF_MS, headerOptions: FILE_HEADERS_ONLY },
  );
  if (patch === undefined) return `${whole} They differ too much for a diff.`;
  const shown = sliceBytes(patch, PAGE_BYTES);
  return shown.length < patch.length
    ? withNotice(shown, 'The diff goes on. The arguments hold the whole change.')
    : patch;
}
