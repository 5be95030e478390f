import type { StopReason } from '../../protocol';
import { wouldPass } from '../policy/limits';
import type { Run } from './run';

/** The limit that `calls` more model calls would pass. */
export function cannotAfford({ budget, window, fallbacks }: Run, calls: number): StopReason | undefined {
  const tokens = window.promptTokens;
  return wouldPass(budget.left, { tokens, costUsd: tokens * (fallbacks.next?.usdPerInputToken ?? 0) }, calls);
}
