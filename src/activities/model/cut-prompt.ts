/** Notices a server that drops part of the prompt and says nothing, as Ollama does past its window. */
import type { ModelRequest } from '../../agent/model';
import type { TokenCounts } from '../../protocol';

/** No model's window is smaller, so a lower count is wrong in some other way. */
const SMALLEST_WINDOW = 1_000;
/** Below this many characters for each token, nothing is missing and no words need counting. */
const PLAUSIBLE_DENSITY = 5;
const WORD = /[\p{L}\p{N}]{1,16}/gu;

/** A word takes a token at least. Tools are left out of the count, since servers word them in their own way. */
export function seemsCut({ instructions, messages }: ModelRequest, { inputTokens }: TokenCounts): boolean {
  const texts = [instructions, ...messages.map(({ content }) => content)];
  const sum = (measure: (text: string) => number) => texts.reduce((all, text) => all + measure(text), 0);
  if (inputTokens < SMALLEST_WINDOW || sum((text) => text.length) < inputTokens * PLAUSIBLE_DENSITY) return false;
  return sum((text) => text.match(WORD)?.length ?? 0) > inputTokens * 1.1;
}

export const cutPromptWarning = (model: string, { inputTokens }: TokenCounts): string =>
  `The server of "${model}" seems to cut the prompt: it counted ${inputTokens} tokens, fewer than the words it was sent. ` +
  "Give the server a larger window (for Ollama, OLLAMA_CONTEXT_LENGTH), and set the model's `contextWindow` to it.";
