/** What becomes of a call when the unknown outcome that holds it back is settled. */
import type { Settlement } from '../../protocol';
import { asText } from '../../text';
import type { UnknownEffect } from '../effects/side-effect';
import type { Run } from '../run/run';
import { type Call, CHECK_AGAIN, digestOf, failed, type Turn } from './call';

/** An outcome that holds this call back, and has been settled since the model's reply. */
export const settledFor = ({ ledger }: Run, call: Call): UnknownEffect | undefined =>
  ledger.mayRepeat(call).find(({ settlement }) => settlement);

/** `decision` is a person's answer to this very call. Without it, the outcome was settled elsewhere. */
export function afterSettlement({ ledger }: Run, call: Call, earlier: UnknownEffect, decision?: Settlement): Turn {
  const settlement = decision ?? earlier.settlement!;
  const id = earlier.outcomeId;
  if (id) call.settled = [...(call.settled ?? []), id];
  // What did happen holds back the other calls of this reply too: the model made them without knowing.
  if (id && settlement.type === 'happened') ledger.recordSettled({ id, settlement });
  else ledger.confirm(earlier, settlement);
  if (settlement.type === 'not_happened') return CHECK_AGAIN;

  const content = `A person confirmed that the earlier call ${earlier.tool} ${earlier.brief} did happen, so this one did not run. Its result:\n${asText(settlement.result)}`;
  if (decision || isSameAction(earlier, call)) return { status: 'done', via: 'person', content };
  return failed({ kind: 'not_run', message: content, hint: 'If this call is another action, make it again.' });
}

const isSameAction = ({ tool, digest, args }: UnknownEffect, call: Call): boolean =>
  tool === call.tool && (digest ?? (args && digestOf(args))) === digestOf(call.args);

/** The model reads of these settlements in the results of its calls. */
export function confirmTold({ ledger }: Run, told: string[]): void {
  for (const effect of ledger.effects) {
    if (effect.settlement && told.includes(effect.outcomeId!)) ledger.confirm(effect, effect.settlement);
  }
}
