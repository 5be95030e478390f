import type { CallUsage, Usage } from './run';

export const NO_USAGE: Usage = {
  modelCalls: 0,
  toolCalls: 0,
  inputTokens: 0,
  cachedTokens: 0,
  outputTokens: 0,
  tokens: 0,
  costUsd: 0,
  estimated: false,
  unpriced: false,
};

export const addUsage = (a: Usage, b: Usage): Usage => ({
  modelCalls: a.modelCalls + b.modelCalls,
  toolCalls: a.toolCalls + b.toolCalls,
  inputTokens: a.inputTokens + b.inputTokens,
  cachedTokens: a.cachedTokens + b.cachedTokens,
  outputTokens: a.outputTokens + b.outputTokens,
  tokens: a.tokens + b.tokens,
  costUsd: a.costUsd + b.costUsd,
  estimated: a.estimated || b.estimated,
  unpriced: a.unpriced || b.unpriced,
});

/** What `total` has beyond `part`. */
export const usageBeyond = (total: Usage, part: Usage = NO_USAGE): Usage => ({
  ...total,
  modelCalls: total.modelCalls - part.modelCalls,
  toolCalls: total.toolCalls - part.toolCalls,
  inputTokens: total.inputTokens - part.inputTokens,
  cachedTokens: total.cachedTokens - part.cachedTokens,
  outputTokens: total.outputTokens - part.outputTokens,
  tokens: total.tokens - part.tokens,
  costUsd: total.costUsd - part.costUsd,
});

export const usageOfCall = ({ promptCut, ...call }: CallUsage): Usage => ({
  ...NO_USAGE,
  ...call,
  modelCalls: 1,
  tokens: call.inputTokens + call.outputTokens,
  costUsd: call.costUsd ?? 0,
  unpriced: call.costUsd === undefined,
});
