/** A run's part in the namespace's unknown outcomes: it files its own, and hears when one is settled. */
import { isMadeBy, type OutcomeReport, outcomeWorkflowId, SIGNALS } from '../../protocol';
import { asText, clip } from '../../text';
import { SHARED_STATE, UNTIL_DONE } from '../policy/schedule';
import type { Owners } from '../run/run';
import type { SideEffect } from './side-effect';

export async function fileOutcome(
  { host, lateResults, ledger }: Owners<'lateResults' | 'ledger'>,
  report: OutcomeReport,
): Promise<void> {
  ledger.recordFiled(report.outcome);
  await host.call('holdfast.reportOutcome', report, UNTIL_DONE);
  // A worker that has sent its result meanwhile found no outcome to settle.
  const { id } = report.outcome;
  const settlement = lateResults.find(id)?.settlement;
  if (settlement) await host.signal(outcomeWorkflowId(id), SIGNALS.lateResult, { id, settlement });
}

/** Subscribes to the outcomes that the run has taken over from a thread, a caller, a sub-agent or its own past. */
export async function watchOutcomes({ host, ledger }: Owners<'ledger'>): Promise<void> {
  const asked = await host.call('holdfast.watchOutcomes', ledger.openOutcomes, SHARED_STATE);
  // If that fails they go on holding calls back, and a person is asked.
  for (const settled of asked.type === 'ok' ? asked.value : []) ledger.recordSettled(settled);
}

/**
 * Tells the model of the outcomes that have been settled. Only then do they stop holding calls back.
 * A sub-agent skips inherited outcomes. Its caller reports those.
 */
export function hearSettlements({ ledger, transcript, depth, host }: Owners<'depth' | 'ledger' | 'transcript'>): void {
  for (const effect of ledger.effects) {
    if (!effect.settlement || (depth > 0 && !isMadeBy(effect, host.runId))) continue;
    ledger.confirm(effect, effect.settlement);
    transcript.tell(noticeOf(effect));
  }
}

function noticeOf({ tool, brief, settlement, outcome }: SideEffect): string {
  const checked = `The call ${tool} ${brief}, whose outcome was unknown, has been checked:`;
  if (settlement?.type === 'happened')
    return `${checked} it did happen. Its result:\n${clip(asText(settlement.result), 4_000)}`;
  return `${checked} ${outcome.type === 'undo_unknown' ? 'it was undone' : 'it did not happen'}.`;
}
