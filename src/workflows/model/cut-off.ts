/** A request that a cancel or the time limit cuts off reports no usage, though its provider bills it. */
import { type CallUsage, countModelCall, type ModelCall } from '../../protocol';
import type { Attempted } from '../host/host';
import { BOOKKEEPING } from '../policy/schedule';
import type { Run } from '../run/run';

export function spend(run: Run, model: string, usage: CallUsage | undefined): void {
  run.budget.spendOnModel(usage);
  if (!usage) return;
  run.leases.spend(usage);
  if (run.totals) countModelCall(run.totals, model, usage);
}

export function isCutOff({ switches, budget }: Run, ended: Attempted<unknown>): boolean {
  if (!switches.countsCancelledRequests) return false;
  return ended.type === 'cancelled' || (ended.type === 'lost' && (ended.outOfTime === true || budget.isOutOfTime));
}

/** Counts the estimate of the request's prompt, unless it is known that no worker took the request. */
export async function countCutOff(run: Run, call: ModelCall): Promise<void> {
  const { host, window, rules } = run;
  if (!call.local) {
    const taken = await host.call('holdfast.wasModelCallTaken', undefined, BOOKKEEPING);
    if (taken.type === 'ok' && !taken.value) return;
  }

  const { name: model, usdPerInputToken } = run.policy.models[call.model]!;
  const inputTokens = Math.min(window.promptTokens, Math.ceil((call.maxBytes ?? Infinity) / rules.bytesPerToken));
  const costUsd = usdPerInputToken === undefined ? undefined : inputTokens * usdPerInputToken;
  const usage = { inputTokens, cachedTokens: 0, outputTokens: 0, costUsd, estimated: true };
  spend(run, model, usage);
  await run.note({ type: 'model_cut_off', step: call.step, model, purpose: call.purpose, usage });
}
