import type { RunEnding, RunErrorCode, StopReason } from '../../protocol';
import { command, line } from './format';
import type { Line } from './terminal';

/** A retry would be refused, or would end in the same way whatever is mended. */
const FINAL: RunErrorCode[] = ['terminated', 'invalid_input', 'thread_moved_on', 'thread_labels'];

/** Loops and failures need no flag, since a retry counts them afresh. */
const RAISE: Partial<Record<StopReason, string[]>> = {
  model_calls: ['--max-model-calls', 'N'],
  tool_calls: ['--max-tool-calls', 'N'],
  tokens: ['--max-tokens', 'N'],
  cost: ['--max-cost-usd', 'DOLLARS'],
  duration: ['--max-duration', 'TIME'],
};

/** What to do after an unknown outcome, a failure or a limit. `flags` say where the run's agent is. */
export function howToGoOn(ending: RunEnding, isSubAgent: boolean, flags: string[] = []): Line[] {
  const settle = ending.unknownOutcomes.length > 0 ? [line('To settle what is unknown: holdfast outcomes')] : [];
  return [...settle, ...(isSubAgent ? [] : howToRetry(ending, flags))];
}

function howToRetry(ending: RunEnding, flags: string[]): Line[] {
  if (ending.status === 'completed' || ending.status === 'cancelled') return [];
  if ('code' in ending && FINAL.includes(ending.code)) return [];
  const raise = (ending.reason && RAISE[ending.reason]) ?? [];
  const retry = command('retry', [ending.runId], [...raise, ...flags]);
  const perTool = ending.reason === 'tool_calls' ? ' (for one tool: --max-per-tool TOOL=N)' : '';
  return [line(`To go on from its last step${raise.length > 0 ? ' with a higher limit' : ''}${perTool}: ${retry}`)];
}
