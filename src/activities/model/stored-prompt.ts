import { createHash } from 'node:crypto';
import { MAX_BYTES, type ModelOutcome, type Prompt, type PromptDigests, type StoredPrompt } from '../../protocol';
import { jsonBytes } from '../../text';

const digest = (value: unknown) => createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, 12);

/**
 * What history lacks of `prompt`, if that fits into one payload with the reply. It leaves out the first
 * `usualFailures`, which are a thread's and have the usual wording, or each of its runs would store them all again.
 */
export function promptToStore(
  { instructions, tools, failures, ...rest }: Prompt,
  stored: Partial<PromptDigests>,
  reply: ModelOutcome,
  usualFailures = 0,
): ModelOutcome['prompt'] {
  const digests = {
    instructions: digest(instructions),
    tools: digest(tools),
    failures: digest(failures),
    failureCount: failures.length,
  };
  const { failureCount = 0 } = stored;
  const keepsFailures = failureCount > 0 && digest(failures.slice(0, failureCount)) === stored.failures;
  const newFailures = failures.slice(keepsFailures ? failureCount : usualFailures);
  const prompt: StoredPrompt = {
    ...rest,
    digests,
    ...(digests.instructions !== stored.instructions && { instructions }),
    ...(digests.tools !== stored.tools && { tools }),
    ...(newFailures.length > 0 && { failures: newFailures }),
    ...(keepsFailures ? { keepsFailures } : usualFailures > 0 && { usualFailures }),
  };
  return jsonBytes([reply, prompt]) <= MAX_BYTES.withRequest ? prompt : 'too_large';
}
