/** The usual wording of a failure. A client words a thread's earlier failures with it too, to show a request. */
import type { Failure, FailureKind, Message } from './messages';

/** What the model should try next. */
const HINTS = {
  invalid_arguments: 'Correct these arguments and call the tool again.',
  not_found: 'Check the name or id. List or search to find the right one.',
  permission_denied: 'Do not try again or look for a way around it. Go on without it, or say what access is missing.',
  rate_limited: 'Do other work first, or report that the service is busy.',
  transient: 'The service may recover. Try again later, or take another way.',
  timeout: 'Ask for less at once, or take another way.',
  failed: 'Read the message and change your approach. The same call will likely fail again.',
  unknown_tool: 'Call one of the listed tools.',
  unknown_outcome:
    'Do not assume either. Check with a tool that only reads, or say that it is unknown. Calling it again waits for a person.',
  not_started: 'Nothing happened, so it is safe to call the tool again.',
  tool_changed: 'The call did not run. Look at the tools as they are now, and call again if it still makes sense.',
  middleware_failed: 'This is not caused by your call. Take another way, or report it.',
  rejected: 'Do not ask for the same thing again. Follow the reason if there is one, or explain what was left undone.',
  key_conflict: 'The first action stands. Go on from its result, or report the difference.',
  repeated: 'Use the result that you have, change your approach, or give your answer.',
  not_run: 'Nothing happened.',
  parse_error: 'Send the call again, with its arguments as one complete JSON object.',
  empty_reply: 'Call a tool or give your answer.',
  cut_off_reply: 'Reply again, and more briefly.',
  invalid_output: 'Give the whole answer again, in the required form.',
  multiple_outputs: 'Give exactly one answer.',
} satisfies Record<FailureKind, string>;

export const withHint = ({ kind, message, hint = HINTS[kind] }: Failure): Required<Failure> => ({
  kind,
  message,
  hint,
});

export const usualWording = (failure: Failure): string =>
  `Error (${failure.kind}): ${failure.message}\nHint: ${withHint(failure).hint}`;

export const failuresIn = (messages: Message[]): Failure[] =>
  messages.flatMap((each) => (each.role !== 'assistant' && each.error ? { ...each.error, message: each.content } : []));

/** Comes before a person's own words, in the result of a call that they have rejected. */
export const REJECTED_BECAUSE = ' Reason: ';
