import { z } from 'zod';
import type { BilledTokens } from '../../agent/model';
import { billed } from '../prices';
import { count, maybe, string } from '../replies';

const current = z.object({
  inputTokens: z.object({ total: count, cacheRead: count, cacheWrite: count }),
  outputTokens: z.object({ total: count }),
  raw: maybe(z.object({ cache_creation: maybe(z.object({ ephemeral_1h_input_tokens: count })) })),
});

const version2 = z.object({ inputTokens: count, outputTokens: count, totalTokens: count, cachedInputTokens: count });

const extras = z.object({
  serviceTier: string,
  cacheCreationInputTokens: count,
  usage: maybe(z.object({ cacheWriteInputTokens: count })),
});

export function usageOf(usage: unknown, metadata: Record<string, unknown> = {}): BilledTokens | undefined {
  const extra = extras.safeParse(Object.values(metadata)[0]).data;
  const serviceTier = extra?.serviceTier;
  const { data: used } = current.safeParse(usage);
  if (used) {
    return billed({
      inputTokens: used.inputTokens.total,
      cachedTokens: used.inputTokens.cacheRead,
      cacheWriteTokens: used.inputTokens.cacheWrite,
      hourCacheWriteTokens: used.raw?.cache_creation?.ephemeral_1h_input_tokens,
      outputTokens: used.outputTokens.total,
      serviceTier,
    });
  }
  // In version 2, Anthropic and Bedrock leave the cache out of the input, and Gemini leaves thinking out of the output.
  const older = version2.safeParse(usage).data;
  const { inputTokens = 0, outputTokens = 0, totalTokens = 0, cachedInputTokens: cachedTokens = 0 } = older ?? {};
  const cacheWriteTokens = extra?.cacheCreationInputTokens ?? extra?.usage?.cacheWriteInputTokens ?? 0;
  const input = inputTokens + (metadata.anthropic || metadata.bedrock ? cachedTokens + cacheWriteTokens : 0);
  const output = Math.max(outputTokens, totalTokens - input);
  return billed({ inputTokens: input, cachedTokens, cacheWriteTokens, outputTokens: output, serviceTier });
}
