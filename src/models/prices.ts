import type { BilledTokens } from '../agent/model';

/** In US dollars per million tokens. */
export interface Price {
  input: number;
  output: number;
  /** Default: the same as `input`. */
  cachedInput?: number;
  /** Of input that is written to the prompt cache. Default: the same as `input`. */
  cacheWrite?: number;
}

export function costAt(
  { input, output, cachedInput = input, cacheWrite = input }: Price,
  tokens: BilledTokens,
): number {
  const { inputTokens, cachedTokens, cacheWriteTokens = 0, outputTokens } = tokens;
  const plain = inputTokens - cachedTokens - cacheWriteTokens;
  return (plain * input + cachedTokens * cachedInput + cacheWriteTokens * cacheWrite + outputTokens * output) / 1e6;
}

/** Makes what a server reported add up. Undefined if it reported nothing. */
export function billed(reported: Partial<BilledTokens>): BilledTokens | undefined {
  const { inputTokens = 0, outputTokens = 0, serviceTier } = reported;
  if (inputTokens + outputTokens === 0) return undefined;
  const cachedTokens = Math.min(reported.cachedTokens ?? 0, inputTokens);
  const cacheWriteTokens = Math.min(reported.cacheWriteTokens ?? 0, inputTokens - cachedTokens);
  const hourCacheWriteTokens = Math.min(reported.hourCacheWriteTokens ?? 0, cacheWriteTokens);
  return {
    inputTokens,
    cachedTokens,
    outputTokens,
    ...(cacheWriteTokens > 0 && { cacheWriteTokens }),
    ...(hourCacheWriteTokens > 0 && { hourCacheWriteTokens }),
    ...(serviceTier && { serviceTier }),
  };
}

/** How the price list finds a provider. */
export type Seller = { providerApiUrl?: string; providerId?: string };

interface Listing {
  contextWindow?: number;
  cost?: (tokens: BilledTokens) => number | undefined;
}

// eslint-disable-next-line @typescript-eslint/no-require-imports -- large, and not needed until a run starts
const priceList = () => require('@pydantic/genai-prices') as typeof import('@pydantic/genai-prices');

export const providerAt = (url: string): string | undefined => priceList().findProvider({ providerApiUrl: url })?.id;

/** What the offline price list knows of a model. Behind an unknown address, such as a proxy's, the name decides. */
export function listing(name: string, seller: Seller): Listing {
  const { calcPrice } = priceList();
  const found = calcPrice({}, name, seller) ?? calcPrice({}, name);
  if (!found) return {};
  // Rates can depend on the prompt's size and on the hour, so only the search is done once.
  const provider = { ...found.provider, models: [found.model] };
  return {
    contextWindow: found.model.context_window,
    cost({ inputTokens, cachedTokens, cacheWriteTokens = 0, hourCacheWriteTokens = 0, outputTokens, serviceTier }) {
      const usage = {
        input_tokens: inputTokens,
        cache_read_tokens: cachedTokens,
        cache_write_tokens: cacheWriteTokens,
        cache_write_1h_tokens: hourCacheWriteTokens,
        output_tokens: outputTokens,
      };
      const priceContext = serviceTier ? { service_tier: serviceTier } : undefined;
      return calcPrice(usage, name, { provider, priceContext })?.total_price;
    },
  };
}
