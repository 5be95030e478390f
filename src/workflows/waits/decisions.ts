/** Applies `decide` signals to the approvals that they answer. */
import { type DecideSignal, type IgnoredBecause, type Json, type JsonObject, parseDecision } from '../../protocol';
import { clip, isObject } from '../../text';
import { BOOKKEEPING } from '../policy/schedule';
import type { Run } from '../run/run';
import { closeApproval } from './approvals';
import type { ApprovalWait } from './waits';

type Refusal = { because: IgnoredBecause; message: string };

/** It never throws: a signal that cannot be applied is noted and changes nothing. */
export function receiveDecision(run: Run, signal: unknown): Promise<void> {
  return run.inbox.inTurn(async () => {
    const parsed = parseDecision(signal, run.rules.maxBytes);
    const refusal: Refusal | undefined =
      typeof parsed === 'string' ? { because: 'malformed', message: parsed } : await apply(run, parsed);
    if (!refusal) return;
    const text = (field: string) =>
      isObject(signal) && typeof signal[field] === 'string' ? clip(signal[field], 100) : undefined;
    const ids = { approvalId: text('approvalId'), requestId: text('requestId') };
    await run.note({ type: 'decision_ignored', ...refusal, ...ids });
  });
}

async function apply(run: Run, { approvalId, requestId, ...decision }: DecideSignal): Promise<Refusal | undefined> {
  const wait = run.waits.undecided.find(({ approval }) => approval.id === approvalId);
  if (!wait) {
    const message = `No approval "${approvalId}" is pending: it is unknown, decided or expired.`;
    return { because: 'not_pending', message };
  }
  const { decisions } = wait.approval;
  if (!decisions.includes(decision.type))
    return { because: 'not_allowed', message: `This approval allows only: ${decisions.join(', ')}.` };

  const refusal = decision.type === 'edit' ? await edit(run, wait, decision.args) : undefined;
  if (refusal) return refusal;
  if (decision.type === 'edit' || decision.type === 'approve') wait.call.cleared.push(...wait.reasons.names);
  await closeApproval(run, wait, decision, requestId);
  return undefined;
}

async function edit(run: Run, wait: ApprovalWait, args: Json): Promise<Refusal | undefined> {
  const { call } = wait;
  const checked = await run.host.call('holdfast.checkEdit', { ...run.caller, tool: call.tool, args }, BOOKKEEPING);
  const edited = checked.type === 'ok' ? checked.value : { error: checked };
  if ('error' in edited) {
    wait.approval = { ...wait.approval, problem: edited.error.message };
    run.publish();
    return { because: 'invalid_edit', message: edited.error.message };
  }
  const { key, preview } = edited;
  Object.assign(call, { args: edited.args ?? (args as JsonObject), key, preview, edited: true });
  return undefined;
}
