/** The flags that replace a run's limits. */
import type { Command } from 'commander';
import type { Limits } from '../protocol';
import * as parse from './parsers';

export interface LimitFlags {
  maxModelCalls?: number;
  maxToolCalls?: number;
  maxPerTool?: Record<string, number>;
  maxTokens?: number;
  maxCostUsd?: number;
  maxDuration?: string;
  maxRepeats?: number;
  maxFailures?: number;
}

export const withLimitFlags = (command: Command, heading: string): Command =>
  command
    .optionsGroup(heading)
    .option('--max-model-calls <n>', 'model calls', parse.whole)
    .option('--max-tool-calls <n>', 'tool calls', parse.whole)
    .option('--max-per-tool <tool=n>', 'calls of one tool; can be repeated', parse.quota)
    .option('--max-tokens <n>', 'tokens, in and out', parse.whole)
    .option('--max-cost-usd <dollars>', 'cost', parse.amount)
    .option('--max-duration <time>', 'working time, such as 10m')
    .option('--max-repeats <n>', 'identical calls with identical results', parse.whole)
    .option('--max-failures <n>', 'steps in a row in which every call failed', parse.whole);

export function limitsOf(flags: LimitFlags): Limits {
  const limits = {
    modelCalls: flags.maxModelCalls,
    toolCalls: flags.maxToolCalls,
    perTool: flags.maxPerTool,
    tokens: flags.maxTokens,
    costUsd: flags.maxCostUsd,
    duration: flags.maxDuration,
    repeats: flags.maxRepeats,
    failures: flags.maxFailures,
  } satisfies Limits;
  return Object.fromEntries(Object.entries(limits).filter(([, value]) => value !== undefined));
}
