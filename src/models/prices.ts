import type { TokenCounts } from '../protocol';

/** In US dollars per million tokens. */
export interface Price {
  input: number;
  output: number;
  /** Default: the same as `input`. */
  cachedInput?: number;
}

export function costAt({ input, output, cachedInput = input }: Price, tokens: TokenCounts): number {
  const { inputTokens, cachedTokens, outputTokens } = tokens;
  return ((inputTokens - cachedTokens) * input + cachedTokens * cachedInput + outputTokens * output) / 1e6;
}

interface Listing {
  contextWindow?: number;
  cost?: (tokens: TokenCounts) => number | undefined;
}

/** What the offline price list knows of a model. Behind an unknown address, such as a proxy's, the name decides. */
export function listing(name: string, baseURL: string | undefined): Listing {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- large, and not needed until a run starts
  const { calcPrice } = require('@pydantic/genai-prices') as typeof import('@pydantic/genai-prices');
  const found = calcPrice({}, name, { providerApiUrl: baseURL }) ?? calcPrice({}, name);
  if (!found) return {};
  // Rates can depend on the prompt's size and on the hour, so only the search is done once.
  const provider = { ...found.provider, models: [found.model] };
  return {
    contextWindow: found.model.context_window,
    cost({ inputTokens, cachedTokens, outputTokens }) {
      const usage = { input_tokens: inputTokens, cache_read_tokens: cachedTokens, output_tokens: outputTokens };
      return calcPrice(usage, name, { provider })?.total_price;
    },
  };
}
