import type { Facts } from '../../protocol';
import { type Call, type Result, SKIPPED_FOR_NEW_MESSAGE } from '../call';

/**
 * Adds what only the run knows to the facts of a result. Errors, and results that a key or a person gives, are outside
 * text as their tool's own results are. Targets that a person has approved have a trusted origin from now on.
 */
export function factsOf({ tool, policy, targets, cleared }: Call, result: Result): Facts | undefined {
  let { facts } = result;
  const hasNoWordsOfTool = result.kind === 'rejected' || result === SKIPPED_FOR_NEW_MESSAGE;
  if (policy.untrusted && facts?.untrusted === undefined && !hasNoWordsOfTool) facts = { ...facts, untrusted: tool };
  if (targets?.length && cleared.length > 0 && result.kind !== 'rejected')
    facts = { ...facts, origins: [...(facts?.origins ?? []), ...targets] };
  return facts;
}
