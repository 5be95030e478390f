/** Waits out a passing failure of all of a run's models. */
import type { WaitOutcome } from '../../protocol';
import { clip } from '../../text';
import { outageDelay } from '../policy/schedule';
import { cannotAfford } from '../run/affordable';
import type { Run } from '../run/run';
import { beginWait, endWait, msLeft, pause } from '../waits/wait';
import { INTERRUPTED, type Round } from './round';

/**
 * 0 for a run that is not to wait. By default a model's failure at the very first request ends the run soon, since that
 * is most often a mistake in its settings.
 */
export function outageTimeoutOf({ policy, rules }: Run, { reply }: Round, isFirstRequest: boolean): number {
  const isServiceDown = reply.type === 'refused' && ['file_unreadable', 'tools_unavailable'].includes(reply.code);
  return policy.outageTimeoutMs ?? (isFirstRequest && !isServiceDown ? 0 : rules.outageTimeoutMs);
}

/** Returns the round that ends the outage. `isWoken` ends it with none, so that the loop makes a new request. */
export async function waitOut(
  run: Run,
  first: Round,
  timeoutMs: number,
  askAgain: () => Promise<Round>,
  isWoken: () => boolean,
): Promise<Round> {
  const wait = await beginWait(run, { type: 'outage', cause: clip(first.outage!.cause, 500) }, timeoutMs);
  const end = (outcome: WaitOutcome, last: Round = { reply: INTERRUPTED }) =>
    endWait(run, wait, outcome).then(() => last);

  for (let round = first; ; round = await askAgain()) {
    const { reply, outage } = round;
    if (!outage) return end(reply.type === 'interrupted' ? 'dropped' : 'over', round);
    run.budget.countAsIdle(outage.ms);
    const leftMs = msLeft(run, wait);
    if (leftMs <= 0) return end('timeout', { reply });
    // Middleware that fails after the model has replied makes each round cost something.
    if (cannotAfford(run, 1)) return end('dropped');
    await pause(run, wait, isWoken, outageDelay(timeoutMs - leftMs, timeoutMs, outage.retryAfterMs));
    if (run.host.cancelled()) return end('dropped');
    if (isWoken()) return end('woken');
  }
}
