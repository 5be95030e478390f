/** Keeps the files of a tool's result. The tool has run, so a file that cannot be kept fails nothing. */
import { SET_A_STORE } from '../../blobs';
import { checkCount, checkFile, checkTotal, type FileInput } from '../../files/input';
import { checkInline, storeFiles } from '../../files/store';
import { FILE_LIMITS, type FileRef, filesField, MAX_BYTES, type ToolCall, type ToolDone } from '../../protocol';
import { clip, isObject, jsonBytes } from '../../text';
import type { Attempt } from '../attempt';
import { errorText } from '../error-text';
import { clipResult } from './result';

const NOTICES_BYTES = 2_000;
/** A store that is down is waited for, but a worker that is lost meanwhile would lose the result too. */
const MAX_STORING_MS = 20_000;
/** Temporal gives an attempt up 2 s after its timeout. */
const OVERTIME_MS = 500;

/** A result whose files are not stored yet. */
export type Finished = ToolDone & { unstored?: readonly FileInput[] };

/** `endsAt` is when the call's timeout is over. */
export async function withStoredFiles(
  { unstored, ...done }: Finished,
  { thread, maxBytes = MAX_BYTES.result }: ToolCall,
  { blobs, runId }: Attempt,
  endsAt: number,
): Promise<ToolDone> {
  if (unstored === undefined) return done;
  const until = AbortSignal.timeout(
    Math.floor(Math.min(Math.max(0, endsAt - Date.now()) + OVERTIME_MS, MAX_STORING_MS)),
  );
  const given: unknown[] = [unstored].flat();
  const files: FileRef[] = [];
  const problems = new Map<string, string[]>();
  const room = maxBytes - Math.min(jsonBytes(done.content) + NOTICES_BYTES, maxBytes / 2);
  for (const [index, each] of given.entries()) {
    try {
      if (index >= FILE_LIMITS.count) checkCount(given.length);
      const file = checkFile(each);
      checkTotal([...files, file]);
      if (!blobs) checkInline([...files, file]);
      const stored = await storeFiles([file], blobs, { runId, thread }, until);
      if (jsonBytes([...files, ...stored]) > room)
        throw new Error(`This result has no room for more.${blobs ? '' : ` ${SET_A_STORE}`}`);
      files.push(...stored);
    } catch (error) {
      const name = isObject(each) && typeof each.name === 'string' ? clip(each.name, 60) : `number ${index + 1}`;
      const problem = errorText(error, 400);
      problems.set(problem, [...(problems.get(problem) ?? []), JSON.stringify(name)]);
      if (index >= FILE_LIMITS.count * 2) break;
    }
  }
  const lines = [...problems].map(
    ([problem, names]) => `\n[The call succeeded, but left out ${clip(names.join(', '), 200)}. ${problem}]`,
  );
  const notices = clip(lines.join(''), Math.min(NOTICES_BYTES, maxBytes / 4));
  const left = maxBytes - jsonBytes(files) - jsonBytes(notices);
  const content = jsonBytes(done.content) <= left ? done.content : clipResult(done.content, left);
  return { ...done, content: content + notices, ...filesField(files) };
}
