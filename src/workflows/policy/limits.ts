import type { Allowance, Counts, Limits, StopReason } from '../../protocol';

const REASONS = {
  modelCalls: 'model_calls',
  toolCalls: 'tool_calls',
  tokens: 'tokens',
  costUsd: 'cost',
  duration: 'duration',
} satisfies Record<keyof Allowance, StopReason>;
const MEASURES = Object.keys(REASONS) as (keyof Allowance)[];

export function remaining(limits: Allowance, spent: Allowance): Allowance {
  const left: Allowance = {};
  for (const measure of MEASURES) {
    const limit = limits[measure];
    if (limit !== undefined) left[measure] = Math.max(0, limit - (spent[measure] ?? 0));
  }
  return left;
}

export function narrow(limits: Limits<number>, allowance: Allowance): Limits<number> {
  const narrowed = { ...limits };
  for (const measure of MEASURES) {
    const left = allowance[measure];
    if (left !== undefined) narrowed[measure] = Math.min(left, limits[measure] ?? left);
  }
  return narrowed;
}

/** The limit that `calls` more model calls, each with a prompt like `next`, would pass. */
export function wouldPass(
  left: Allowance,
  next: { tokens: number; costUsd: number },
  calls: number,
): StopReason | undefined {
  if (left.modelCalls !== undefined && left.modelCalls < calls) return REASONS.modelCalls;
  const short = (['tokens', 'costUsd'] as const).find(
    (measure) => (left[measure] ?? Infinity) <= next[measure] * calls,
  );
  return short && REASONS[short];
}

/** A tool may be named "constructor". */
const countOf = (counts: Counts, tool: string) => (Object.hasOwn(counts, tool) ? counts[tool] : undefined);

const forLimited = ({ perTool = {} }: Limits<number>, count: (tool: string, limit: number) => number): Counts =>
  Object.fromEntries(Object.entries(perTool).map(([tool, limit]) => [tool, count(tool, limit)]));

/** Only the tools that have a limit of their own are counted. */
export const addCounts = (limits: Limits<number>, a: Counts, b: Counts): Counts =>
  forLimited(limits, (tool) => (countOf(a, tool) ?? 0) + (countOf(b, tool) ?? 0));

export const toolsLeft = (limits: Limits<number>, counts: Counts): Counts =>
  forLimited(limits, (tool, limit) => limit - (countOf(counts, tool) ?? 0));

export const narrowTools = (limits: Limits<number>, left: Counts): Limits<number> => ({
  ...limits,
  perTool: { ...left, ...forLimited(limits, (tool, limit) => Math.min(limit, countOf(left, tool) ?? limit)) },
});

export const hasRoomForTool = (limits: Limits<number>, total: number, counts: Counts, tool: string): boolean =>
  total < (limits.toolCalls ?? Infinity) && (countOf(toolsLeft(limits, counts), tool) ?? 1) > 0;

export const STOP_NOTICES = {
  model_calls: 'it reached its limit on model calls',
  tool_calls: 'it reached its limit on tool calls',
  tokens: 'it reached its limit on tokens',
  cost: 'it reached its limit on cost',
  duration: 'it reached its limit on working time',
  budget: 'its budget is used up',
  side_effects: 'its record of side effects is full',
  loop: 'the model kept repeating a call',
  failures: 'its tool calls kept failing',
} satisfies Record<StopReason, string>;
