/** Finds out whether a write happened: from its own late result, or else from its tool's `reconcile`. */
import { nextDelay } from '../../agent/retry';
import type { FileInput } from '../../files/input';
import { apart } from '../../files/with-files';
import type { OutputOf, ToolCall } from '../../protocol';
import { type Attempt, attemptFailed } from '../attempt';
import { classify } from '../classify';
import { errorText } from '../error-text';
import { within } from '../deadline';
import type { Services } from '../services';
import { done } from './call-tool';
import { collect } from './collect';
import { type Finished, withStoredFiles } from './files';
import { contextFor, findTool, type Found } from './find-tool';
import { throughMiddleware } from './run-tool';

const MAX_WAIT_MS = 30_000;
const WITHHELD = 'The action happened, but its result is withheld.';
const MAY_BE_RUNNING = 'The call may still be running, so it can yet take effect.';

/** Any failure is retried, and after that the outcome stays unknown. */
export async function reconcile(
  { agents, writes }: Services,
  call: ToolCall,
  attempt: Attempt,
): Promise<OutputOf<'holdfast.reconcile'>> {
  const found = await findTool(agents, call);
  const write = writes.find(call, attempt);
  const endsAt = Date.now() + (typeof found === 'string' ? 0 : found.tool.policy.timeoutMs * 2);
  // Files go only to the run that made the call. Another workflow that asks keeps text alone.
  const stored = (result: Finished) =>
    withStoredFiles(call.runId ? { ...result, unstored: undefined } : result, call, attempt, endsAt);
  // Only the first attempt waits for the write to end, so that later attempts have all their time for `reconcile`.
  if (write && attempt.number === 1 && typeof found !== 'string') {
    const waitMs = Math.min(found.tool.policy.timeoutMs, MAX_WAIT_MS);
    await within(waitMs, { abandonOn: attempt.unwanted }, () => write.end).catch(() => {});
  }
  if (write?.ended?.result) return stored(write.ended.result);
  // Read this before calling `reconcile`: a write that ends meanwhile may act after the service has answered.
  const mayBeRunning = write ? !write.ended : call.stillRunning;

  if (typeof found === 'string' || !found.tool.definition.reconcile) {
    if (call.stillRunning)
      return { type: 'unknown', cause: mayBeRunning ? MAY_BE_RUNNING : 'The call has since ended with no result.' };
    throw attemptFailed(
      'tool_changed',
      typeof found === 'string' ? errorText(found) : 'The tool no longer has `reconcile`.',
    );
  }
  const happened = await ask(found, call, attempt);
  const result = write?.ended?.result ?? happened;
  if (result) return stored(result);
  return mayBeRunning ? { type: 'unknown', cause: MAY_BE_RUNNING } : { type: 'not_happened' };
}

const delayOf = ({ tool }: Found, { number }: Attempt, retryAfterMs?: number) =>
  nextDelay({ ...tool.backoff.transient, attempts: Infinity }, number, retryAfterMs);

/** Undefined when the tool says that the write has not happened. */
async function ask(found: Found, call: ToolCall, attempt: Attempt): Promise<Finished | undefined> {
  const { tool, input } = found;
  const endsAt = Date.now() + tool.policy.timeoutMs;
  const answer = await within(tool.policy.timeoutMs, { abandonOn: attempt.unwanted }, async ({ signal }) => {
    const said = await tool.definition.reconcile!(input, contextFor(call, attempt, signal));
    if (said?.happened !== true) return said;
    const { result, files } = apart(said.result);
    return { ...said, files, result: await collect(result, { signal, toEnd: false }) };
  }).catch((error: unknown) => {
    const { kind, message, retryAfterMs } = classify(error);
    throw attemptFailed(kind, message, delayOf(found, attempt, retryAfterMs));
  });
  if (answer?.happened === true) {
    const shown = await shownOf(found, call, attempt, answer, endsAt);
    // An outcome's workflow puts the undo value into its settlement, which models read. So it gets the filtered result.
    const forUndo = call.runId ? shown.result : answer.result;
    return { ...done(tool, call, shown.result, forUndo), unstored: shown.files };
  }
  if (answer?.happened === false) return undefined;
  throw attemptFailed('failed', '`reconcile` returned neither { happened: true, result } nor { happened: false }.');
}

interface Result {
  result: unknown;
  files?: readonly FileInput[];
}

/**
 * Passes what `reconcile` has found through middleware, whose `next` gives it in the tool's place. Middleware that
 * refuses, crashes, hangs or answers by itself keeps the result from the model, but not the fact that the action happened.
 */
async function shownOf(found: Found, call: ToolCall, attempt: Attempt, given: Result, endsAt: number): Promise<Result> {
  let wasRead = false;
  const read = () => {
    wasRead = true;
    return Promise.resolve(given.result);
  };
  try {
    const leftMs = Math.max(1, endsAt - Date.now());
    const shown = apart(
      await within(leftMs, { name: 'Middleware' }, () => throughMiddleware(found, call, attempt, read)),
    );
    return wasRead ? { result: shown.result, files: shown.files ?? given.files } : { result: WITHHELD };
  } catch (error) {
    return { result: `${WITHHELD} ${errorText(error)}` };
  }
}
