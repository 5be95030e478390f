/** Applies `decide` signals to the approvals that they answer. */
import {
  allowedDecisions,
  type DecideSignal,
  type IgnoredBecause,
  type Json,
  type JsonObject,
  parseDecision,
  SIGNALS,
} from '../../protocol';
import { clip, isObject } from '../../text';
import { BOOKKEEPING } from '../policy/schedule';
import type { Run } from '../run/run';
import { closeApproval } from './approvals';
import type { ApprovalWait } from './waits';

type Refusal = { because: IgnoredBecause; message: string };

/** It never throws: a signal that cannot be applied is noted and changes nothing. `index` counts the signals. */
export function receiveDecision(run: Run, signal: unknown, index: number): Promise<void> {
  return run.inbox.inTurn(async () => {
    const parsed = parseDecision(signal, run.rules.maxBytes);
    const refusal: Refusal | undefined =
      typeof parsed === 'string' ? { because: 'malformed', message: parsed } : await apply(run, parsed, index);
    if (!refusal) return;
    const text = (field: string) =>
      isObject(signal) && typeof signal[field] === 'string' ? clip(signal[field], 100) : undefined;
    const ids = { approvalId: text('approvalId'), requestId: text('requestId') };
    await run.note({ type: 'decision_ignored', ...refusal, ...ids });
  });
}

async function apply(
  run: Run,
  { approvalId, requestId, ...decision }: DecideSignal,
  index: number,
): Promise<Refusal | undefined> {
  const { host } = run;
  const wait = run.waits.undecided.find(({ approval }) => approval.id === approvalId);
  if (!wait) {
    const message = `No approval "${approvalId}" is pending: it is unknown, decided or expired.`;
    return { because: 'not_pending', message };
  }
  const allowed = allowedDecisions(wait.approval);
  if (!allowed.includes(decision.type) || (decision.type === 'not_happened' && !host.has('not-happened')))
    return { because: 'not_allowed', message: `This approval allows only: ${allowed.join(', ')}.` };
  const expiry = Date.parse(wait.approval.expiresAt);
  if (host.now() >= expiry && host.has('late-decision') && !(await wasSentBefore(run, index, expiry)))
    return { because: 'not_pending', message: `Approval "${approvalId}" had expired when the decision was sent.` };

  const refusal = decision.type === 'edit' ? await edit(run, wait, decision.args) : undefined;
  if (refusal) return refusal;
  if (decision.type === 'edit' || decision.type === 'approve') wait.call.cleared.push(...wait.reasons.names);
  await closeApproval(run, wait, decision, requestId);
  return undefined;
}

/** After a time with no worker, a run gets its signals before its timers, whichever came first. */
async function wasSentBefore({ host }: Run, index: number, time: number): Promise<boolean> {
  const sent = await host.call('holdfast.signalTime', { name: SIGNALS.decide, index }, BOOKKEEPING);
  return sent.type === 'ok' && sent.value < time;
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
