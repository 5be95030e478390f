/** A run's part in the namespace's unknown outcomes: it files its own, and hears when one is settled. */
import { type OutcomeReport, parseSettled } from '../../protocol';
import { asText, clip } from '../../text';
import { SHARED_STATE, UNTIL_DONE } from '../policy/schedule';
import type { Run } from '../run/run';
import { closeApproval } from '../waits/approvals';
import { isMadeBy, type SideEffect } from './side-effect';

export async function fileOutcome({ host, ledger }: Run, report: OutcomeReport): Promise<void> {
  ledger.recordFiled(report.outcome);
  await host.call('holdfast.reportOutcome', report, UNTIL_DONE);
}

/** Asks about those that it has taken over from a thread, a caller, a sub-agent or its own past. */
export async function watchOutcomes({ host, ledger }: Run): Promise<void> {
  const asked = await host.call('holdfast.watchOutcomes', ledger.openOutcomes, SHARED_STATE);
  // If that fails they go on holding calls back, and a person is asked.
  for (const settled of asked.type === 'ok' ? asked.value : []) ledger.recordSettled(settled);
}

export async function receiveSettled(run: Run, signal: unknown): Promise<void> {
  const settled = parseSettled(signal);
  if (!settled) return;
  run.ledger.recordSettled(settled);
  const stale = run.waits.undecided.filter(({ reasons }) => reasons.earlier?.outcomeId === settled.id);
  for (const wait of stale) await run.inbox.inTurn(() => closeApproval(run, wait, { type: 'withdrawn' }));
}

/** A settled outcome stops holding calls back only as the model is told. A sub-agent leaves its caller's to that. */
export function hearSettlements({ ledger, transcript, depth, host }: Run): void {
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
