import { ApplicationFailure, CancelledFailure, ensureApplicationFailure } from '@temporalio/common';
import type { Attempt } from '../activities/attempt';
import { errorText } from '../activities/error-text';
import { scrub } from '../secrets';

/**
 * Temporal puts what an activity throws into history, the worker's log and traces, with its stack, causes and fields.
 * This gives a failure that Temporal treats the same, and that holds only the scrubbed words and stack.
 */
export function publishableFailure(error: unknown, { unwanted }: Attempt): unknown {
  const isCancel = error instanceof CancelledFailure || (error as Error | undefined)?.name === 'AbortError';
  if (isCancel && unwanted.aborted) return error;
  const { type, nonRetryable, nextRetryDelay, details, category, stack = '' } = ensureApplicationFailure(error);
  const failure = new ApplicationFailure(
    errorText(error),
    type,
    nonRetryable,
    details,
    undefined,
    nextRetryDelay,
    category,
  );
  failure.stack = scrub(stack);
  return failure;
}
