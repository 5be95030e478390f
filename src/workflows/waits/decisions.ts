/** Applies `decide` signals to the approvals that they answer. */
import {
  approversAfter,
  type Authorization,
  type DecideSignal,
  type Decision,
  type JsonObject,
  type Note,
  outcomeWorkflowId,
  parseDecision,
  SIGNALS,
} from '../../protocol';
import { fingerprintOf } from '../call';
import { BOOKKEEPING } from '../policy/schedule';
import type { Owners } from '../run/run';
import { closeApproval, type Closing, decisionNote, tellFollower } from './approvals';
import { whyNotAnApprover } from './approvers';
import { textField } from './in-order';
import type { ApprovalWait, Refusal } from './waits';

type Deciding = Closing & Owners<'caller' | 'callers' | 'calls' | 'input' | 'rejections'>;

/** How many decisions and how many messages came before a decision. */
type Arrival = { index: number; messages: number };

/** It never throws: a signal that cannot be applied is noted and changes nothing. `index` counts the signals. */
export function receiveDecision(run: Deciding, signal: unknown, index: number): Promise<void> {
  const arrival = { index, messages: run.rejections.messages };
  return run.inOrder.add(async () => {
    const parsed = parseDecision(signal, run.rules.maxBytes);
    const refusal: Refusal | undefined =
      typeof parsed === 'string' ? { because: 'malformed', message: parsed } : await apply(run, parsed, arrival);
    if (!refusal) return;
    const [approvalId, by, requestId] = ['approvalId', 'by', 'requestId'].map((field) => textField(signal, field));
    await run.note({ type: 'decision_ignored', ...refusal, approvalId, by, requestId });
  });
}

async function apply(run: Deciding, signal: DecideSignal, { index, messages }: Arrival): Promise<Refusal | undefined> {
  const { host } = run;
  const { approvalId, requestId, ...decision } = signal;
  const wait = run.waits.undecided.find(({ approval }) => approval.id === approvalId);
  if (!wait) {
    const message = `No approval "${approvalId}" is pending: it is unknown, decided or expired.`;
    return { because: 'not_pending', message };
  }
  const { approval } = wait;
  const allowed = wait.reasons.decisions;
  if (!allowed.includes(decision.type) || (decision.type === 'not_happened' && !host.has('not-happened')))
    return { because: 'not_allowed', message: `This approval allows only: ${allowed.join(', ')}.` };
  const refusal = whyNotAnApprover(approval, decision);
  if (refusal) return refusal;
  const expiry = Date.parse(approval.expiresAt);
  if (host.now() >= expiry && host.has('late-decision') && !(await wasSentBefore(run, index, expiry)))
    return { because: 'not_pending', message: `Approval "${approvalId}" had expired when the decision was sent.` };

  const authorize = { agents: [...run.callers, run.input.agent], decision, approval, requestId };
  if (decision.type === 'edit') {
    const invalid = await edit(run, wait, decision.args as JsonObject, authorize);
    if (invalid) return invalid;
  } else if (host.has('authorize')) return decideIfAuthorized(run, wait, authorize, messages);
  recordDecision(run, wait, decision, messages);
  await closeApproval(run, wait, decision, requestId);
  return undefined;
}

/** After a time with no worker, a run gets its signals before its timers, whichever came first. */
async function wasSentBefore({ host }: Owners, index: number, time: number): Promise<boolean> {
  const sent = await host.call('holdfast.signalTime', { name: SIGNALS.decide, index }, BOOKKEEPING);
  return sent.type === 'ok' && sent.value < time;
}

/** A decision takes effect only after the agents' `authorize` has accepted it, and history has it. */
async function decideIfAuthorized(
  run: Deciding,
  wait: ApprovalWait,
  authorize: Authorization,
  messages: number,
): Promise<Refusal | undefined> {
  const { decision, requestId } = authorize;
  const approvedBy = approversAfter(wait.approval, decision);
  const note: Note =
    decision.type === 'approve' && approvedBy.length < (wait.approval.approvers ?? 0)
      ? { type: 'approved', approval: { ...wait.approval, approvedBy }, decision, requestId }
      : decisionNote(run, wait, decision, requestId);
  const noted = await authorizeAndNote(run, authorize, note);
  if (noted.type !== 'ok') return { because: 'unauthorized', message: `It could not be checked. ${noted.message}` };
  if (noted.value[0]?.type === 'decision_ignored') return undefined;

  if (note.type === 'approved') wait.approval = note.approval;
  else {
    recordDecision(run, wait, decision, messages);
    wait.outcome = decision;
  }
  run.publish();
  const outcomeId = wait.reasons.earlier?.outcomeId;
  if (outcomeId && (decision.type === 'happened' || decision.type === 'not_happened'))
    await run.host.signal(outcomeWorkflowId(outcomeId), SIGNALS.settle, decision);
  if (wait.follower && wait.outcome) await tellFollower(wait, wait.outcome);
  return undefined;
}

/** One activity does both, so that an agent with no `authorize` pays nothing for it. It notes a refusal in place of `note`. */
const authorizeAndNote = ({ host, caller }: Owners<'caller'>, authorize: Authorization, note: Note) =>
  host.call('holdfast.note', { ...caller, notes: [note], authorize }, { ...BOOKKEEPING, summary: note.type });

function recordDecision(
  { calls, rejections }: Owners<'calls' | 'rejections'>,
  { call, reasons, approval }: ApprovalWait,
  decision: Decision,
  messages: number,
): void {
  if (decision.type === 'reject') rejections.record({ call: fingerprintOf(call), reason: decision.reason }, messages);
  if (decision.type !== 'approve' && decision.type !== 'edit') return;
  const by = approversAfter(approval, decision);
  if (reasons.from) calls.recordConfirmation(call.id, by);
  else calls.recordApproval(call.id, reasons.names, by);
}

async function edit(
  run: Deciding,
  wait: ApprovalWait,
  args: JsonObject,
  authorize: Authorization,
): Promise<Refusal | undefined> {
  const { call } = wait;
  const checked = await run.host.call(
    'holdfast.checkEdit',
    { ...run.caller, tool: call.tool, args, authorize, withTargets: call.targets && true },
    BOOKKEEPING,
  );
  const edited = checked.type === 'ok' ? checked.value : { error: checked };
  if ('unauthorized' in edited) return { because: 'unauthorized', message: edited.unauthorized };
  if ('error' in edited) {
    wait.approval = { ...wait.approval, problem: edited.error.message };
    run.publish();
    return { because: 'invalid_edit', message: edited.error.message };
  }
  run.calls.recordEdit(call.id, { ...edited, args: edited.args ?? args });
  return undefined;
}
