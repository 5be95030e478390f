import { access, constants, mkdir, readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import pLimit from 'p-limit';
import { approvedBasis, type Preview, previewWithBasis } from '../../agent/basis';
import { ToolError } from '../../agent/errors';
import { keeping, type OnKept } from '../../agent/keeping';
import type { ToolContext } from '../../agent/tool';
import { decode, decodeText, type Encoding, UTF8 } from '../../files/encoding';
import { keep } from './kept';
import { locateFile, type Place } from './paths';
import { replaceFile } from './replace-file';
import { sandboxFor, type Workspace } from './settings';
import { sliceBytes } from '../../text';
import { PAGE_BYTES, withNotice } from './text';
import { failAs } from './unchanged';
import { checkUnchanged, noteChange, versionOf } from './versions';

const MAX_FILE_BYTES = 10_000_000;
const DIFF_MS = 300;

/** A change that is worked out but not made, so that the preview and the call share their code. */
export interface Change {
  place: Place;
  content: Buffer;
  /** Of `content`. Default: UTF-8. */
  encoding?: Encoding;
  result: string;
}

async function locateToChange(workspace: Workspace, path: string, call?: ToolContext): Promise<Place> {
  const place = await locateFile(workspace.root, path);
  await workspace.sandbox?.checkRead(place);
  await sandboxFor(workspace, call)?.checkWrite(place);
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
export const oneAtATime = pLimit(1);

type Plan<Args> = (place: Place, args: Args) => Change | Promise<Change>;

/** The `preview` and `run` of a tool that changes the file at `path`. */
export const changing = <Args extends { path: string }>(workspace: Workspace, plan: Plan<Args>) => ({
  preview: previewWithBasis((args: Args) => previewChange(workspace, plan, args)),
  run: keeping((args: Args, context, onKept) =>
    oneAtATime(async () => {
      const change = await plan(await locateToChange(workspace, args.path, context), args);
      return applyChange(change, context, onKept);
    }).catch(failAs(`"${args.path}" was not changed`)),
  ),
});

/** If it rejects, the file is as it was: nothing after `replaceFile` may fail. */
async function applyChange({ place, content, result }: Change, context: ToolContext, onKept?: OnKept): Promise<string> {
  await checkWritable(place);
  const basis = approvedBasis(context);
  const before = basis && versionOf(place, place.stats && (await contentOf(place)));
  if (before) checkUnchanged(context.runId, place, basis, before);
  context.signal.throwIfAborted();
  const kept = onKept && (await keep(place, content).catch(ifNotAllowed));
  await mkdir(dirname(place.file), { recursive: true });
  await replaceFile(place.file, content);
  if (kept) onKept(kept);
  if (before) noteChange(context.runId, place, before, versionOf(place, content));
  return onKept && !kept ? withNotice(result, 'This cannot be undone: .holdfast cannot be written here.') : result;
}

/** A workspace may be writable only in its subfolders. Any other failure to keep a copy stops the change. */
function ifNotAllowed(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'EACCES' && error.code !== 'EROFS') throw error;
}

async function checkWritable({ file, name, stats }: Place): Promise<void> {
  // A rename replaces even a read-only file.
  await access(file, constants.W_OK).catch(({ code }: NodeJS.ErrnoException) => {
    if (stats) throw new ToolError('permission_denied', `"${name}" is read-only (${code}).`);
    if (code === 'ENOTDIR')
      throw new ToolError('invalid_arguments', `"${name}" cannot be created: a part of its path is a file.`);
  });
}

async function previewChange<Args extends { path: string }>(
  workspace: Workspace,
  plan: Plan<Args>,
  args: Args,
): Promise<Preview> {
  let subject: string | undefined;
  try {
    const place = await locateToChange(workspace, args.path);
    subject = place.file;
    const change = await plan(place, args);
    await checkWritable(place);
    const before = await contentOf(place).catch(() => undefined);
    if (!before) return { subject, text: `Replaces all of "${place.name}", with no diff.` };
    return { subject, text: await diffOf(change, before), basis: versionOf(place, place.stats && before) };
  } catch (error) {
    const text = `No diff against the files as they are now: ${(error as Error).message}`;
    if (!(error instanceof ToolError)) return { subject, text };
    return { subject, text, failure: error, isFinal: subject === undefined && error.kind === 'permission_denied' };
  }
}

async function diffOf({ place, content, encoding = UTF8 }: Change, before: Buffer): Promise<string> {
  const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import('diff');
  const whole = `Replaces all of "${place.name}".`;
  if (place.stats && before.equals(content)) return `"${place.name}" already has this content.`;
  const old = decodeText(before);
  if (!old) return `${whole} The file is binary.`;
  const patch = createTwoFilesPatch(
    place.stats ? `a/${place.name}` : '/dev/null',
    `b/${place.name}`,
    old.text,
    decode(content, encoding),
    undefined,
    undefined,
    { context: 3, timeout: DIFF_MS, headerOptions: FILE_HEADERS_ONLY },
  );
  if (patch === undefined) return `${whole} The old and new text differ too much for a diff.`;
  const shown = sliceBytes(patch, PAGE_BYTES);
  const diff =
    shown.length < patch.length ? withNotice(shown, 'The diff goes on. The arguments hold the whole change.') : patch;
  return old.encoding === encoding
    ? diff
    : withNotice(diff, `The encoding changes from ${old.encoding} to ${encoding}.`);
}
