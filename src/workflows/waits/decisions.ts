/** Applies `decide` signals to the approvals that they answer. */
import {
  allowedDecisions,
  type Approval,
  type Authorization,
  type DecideSignal,
  type Decision,
  type JsonObject,
  type Note,
  outcomeWorkflowId,
  parseDecision,
  SIGNALS,
} from '../../protocol';
import { BOOKKEEPING } from '../policy/schedule';
import type { Run } from '../run/run';
import { closeApproval, decisionNote } from './approvals';
import { approversAfter, recordApprovers, whyNotAnApprover } from './approvers';
import { textField } from './inbox';
import type { ApprovalWait, Refusal } from './waits';

/** It never throws: a signal that cannot be applied is noted and changes nothing. `index` counts the signals. */
export function receiveDecision(run: Run, signal: unknown, index: number): Promise<void> {
  return run.inbox.inTurn(async () => {
    const parsed = parseDecision(signal, run.rules.maxBytes);
    const refusal: Refusal | undefined =
      typeof parsed === 'string' ? { because: 'malformed', message: parsed } : await apply(run, parsed, index);
    if (!refusal) return;
    const [approvalId, by, requestId] = ['approvalId', 'by', 'requestId'].map((field) => textField(signal, field));
    await run.note({ type: 'decision_ignored', ...refusal, approvalId, by, requestId });
  });
}

async function apply(run: Run, signal: DecideSignal, index: number): Promise<Refusal | undefined> {
  const { host } = run;
  const { approvalId, requestId, ...decision } = signal;
  const wait = run.waits.undecided.find(({ approval }) => approval.id === approvalId);
  if (!wait) {
    const message = `No approval "${approvalId}" is pending: it is unknown, decided or expired.`;
    return { because: 'not_pending', message };
  }
  const { approval } = wait;
  const refusal = whyNotAllowed(run, approval, decision) ?? whyNotAnApprover(approval, decision);
  if (refusal) return refusal;
  const expiry = Date.parse(approval.expiresAt);
  if (host.now() >= expiry && host.has('late-decision') && !(await wasSentBefore(run, index, expiry)))
    return { because: 'not_pending', message: `Approval "${approvalId}" had expired when the decision was sent.` };

  const authorize = { agents: [...run.callers, run.input.agent], decision, approval, requestId };
  if (decision.type === 'edit') {
    const invalid = await edit(run, wait, decision.args as JsonObject, authorize);
    if (invalid) return invalid;
  } else if (host.has('authorize')) return decideIfAuthorized(run, wait, authorize);
  recordApprovers(wait, decision);
  await closeApproval(run, wait, decision, requestId);
  return undefined;
}

function whyNotAllowed({ host }: Run, approval: Approval, { type }: Decision): Refusal | undefined {
  const allowed = allowedDecisions(approval);
  if (allowed.includes(type) && (type !== 'not_happened' || host.has('not-happened'))) return undefined;
  return { because: 'not_allowed', message: `This approval allows only: ${allowed.join(', ')}.` };
}

/** After a time with no worker, a run gets its signals before its timers, whichever came first. */
async function wasSentBefore({ host }: Run, index: number, time: number): Promise<boolean> {
  const sent = await host.call('holdfast.signalTime', { name: SIGNALS.decide, index }, BOOKKEEPING);
  return sent.type === 'ok' && sent.value < time;
}

/** The activity that notes a decision asks `authorize` first, so an agent that has none pays nothing for it. */
async function decideIfAuthorized(
  run: Run,
  wait: ApprovalWait,
  authorize: Authorization,
): Promise<Refusal | undefined> {
  const { decision, requestId } = authorize;
  const { approvedBy, areEnough } = approversAfter(wait, decision);
  const note: Note =
    decision.type === 'approve' && !areEnough
      ? { type: 'approved', approval: { ...wait.approval, approvedBy }, decision, requestId }
      : decisionNote(run, wait, decision, requestId);
  const entry = { ...run.caller, notes: [note], authorize };
  const noted = await run.host.call('holdfast.note', entry, { ...BOOKKEEPING, summary: note.type });
  if (noted.type !== 'ok') return { because: 'unauthorized', message: `It could not be checked. ${noted.message}` };
  if (noted.value[0]?.type === 'decision_ignored') return undefined;

  if (note.type === 'approved') wait.approval = note.approval;
  else {
    recordApprovers(wait, decision);
    wait.outcome = decision;
  }
  run.publish();
  const outcomeId = wait.reasons.earlier?.outcomeId;
  if (outcomeId && (decision.type === 'happened' || decision.type === 'not_happened'))
    await run.host.signal(outcomeWorkflowId(outcomeId), SIGNALS.settle, decision);
  return undefined;
}

async function edit(
  run: Run,
  wait: ApprovalWait,
  args: JsonObject,
  authorize: Authorization,
): Promise<Refusal | undefined> {
  const { call } = wait;
  const checked = await run.host.call(
    'holdfast.checkEdit',
    { ...run.caller, tool: call.tool, args, authorize },
    BOOKKEEPING,
  );
  const edited = checked.type === 'ok' ? checked.value : { error: checked };
  if ('unauthorized' in edited) return { because: 'unauthorized', message: edited.unauthorized };
  if ('error' in edited) {
    wait.approval = { ...wait.approval, problem: edited.error.message };
    run.publish();
    return { because: 'invalid_edit', message: edited.error.message };
  }
  const { key, keyId, quota, preview, approvers = 0, approvalTimeoutMs = call.approvalTimeoutMs } = edited;
  Object.assign(call, { args: edited.args ?? args, key, preview, approvalTimeoutMs, edited: true });
  Object.assign(call, { keyId, quota, seen: undefined });
  // An edit can call for more people, and never for fewer.
  if (approvers > (call.approvers ?? 1)) Object.assign(call, { approvers, ask: call.ask || true });
  return undefined;
}
