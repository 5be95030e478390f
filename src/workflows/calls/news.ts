/** Signals from keys and outcomes. Each withdraws the approvals that it makes stale, so their calls are planned again. */
import { parseSettled } from '../../protocol';
import { namesOf } from '../effects/shared-effect';
import type { Owners } from '../run/run';
import { closeApproval, type Closing, WITHDRAWN } from '../waits/approvals';

type Hearing = Closing & Owners<'ledger'>;

export async function receiveKeyChange(run: Hearing, key: unknown): Promise<void> {
  run.waits.keyChanges++;
  const stale = run.waits.undecided.filter(({ call }) => call.keyId && namesOf(run, call).key === key);
  const outcome = { type: 'withdrawn', reason: WITHDRAWN.keyChanged } as const;
  for (const wait of stale) await run.inOrder.add(() => closeApproval(run, wait, outcome));
}

export async function receiveSettled(run: Hearing, signal: unknown): Promise<void> {
  const settled = parseSettled(signal);
  if (!settled) return;
  run.ledger.recordSettled(settled);
  const stale = run.waits.undecided.filter(({ reasons }) => reasons.earlier?.outcomeId === settled.id);
  const outcome = { type: 'withdrawn', reason: WITHDRAWN.settled } as const;
  for (const wait of stale) await run.inOrder.add(() => closeApproval(run, wait, outcome));
}
