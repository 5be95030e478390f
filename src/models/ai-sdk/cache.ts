/** Claude caches a prompt only up to the messages that are marked. Other models need no telling. */
import { isObject } from '../../text';
import type { Params } from '../adapter';
import type { PromptMessage } from './prompt';

/** Each provider reads the mark under its own name, and OpenRouter's reads Anthropic's. */
const MARK = { anthropic: { cacheControl: { type: 'ephemeral' } }, bedrock: { cachePoint: { type: 'default' } } };

/** Bedrock refuses a mark for these. */
const BEFORE_CACHING = /anthropic\.claude-(v2|instant|3-(haiku|sonnet|opus|5-sonnet))/;

export function needsMarks({ provider, modelId }: { provider: string; modelId: string }, params: Params): boolean {
  // Anthropic refuses a mark of five minutes before the user's own of an hour.
  const options = isObject(params.providerOptions) ? Object.values(params.providerOptions) : [];
  if (options.some((each) => isObject(each) && each.cacheControl)) return false;
  return /anthropic|claude/.test(`${provider} ${modelId}`) && !BEFORE_CACHING.test(modelId);
}

/**
 * Marks the instructions, which all runs share, and the end, which the next step will read. Where the last request
 * ended is marked too, since Claude looks back only 20 blocks from a mark.
 */
export function withMarks(prompt: PromptMessage[], hasTools: boolean): PromptMessage[] {
  const lastRequest = prompt.findLastIndex(({ role }) => role === 'assistant') - 1;
  // A write costs more than plain input, and a lone question, such as the request for a summary, is not sent again.
  const marked = hasTools || lastRequest >= 0 ? [lastRequest, prompt.length - 1] : [];
  return prompt.map((message, index) =>
    message.role === 'system' || marked.includes(index) ? { ...message, providerOptions: MARK } : message,
  );
}
