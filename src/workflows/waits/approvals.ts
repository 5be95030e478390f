/** Asks a person about a call, and waits until that has an outcome. */
import { type Approval, type ApprovalOutcome, approversAfter, type Note, taskOf } from '../../protocol';
import { codeSpan } from '../../text';
import type { Call } from '../call';
import { NOTIFY } from '../policy/schedule';
import type { Owners } from '../run/run';
import { newId } from './wait';
import type { ApprovalWait } from './waits';

export type Closing = Owners<'inOrder' | 'note' | 'publish' | 'waits'>;
export type Asking = Closing & Owners<'budget' | 'caller' | 'input' | 'mailbox'>;

type Question = Pick<ApprovalWait, 'call' | 'reasons'>;

/** What an approver is told of why an approval has closed with no decision. */
export const WITHDRAWN = {
  cancelled: 'The run was cancelled.',
  ended: 'The run ended before the call could run.',
  message: 'A new message came for the agent.',
  notAskedAgain: 'The agent read a new message, and did not ask for the same call again.',
  longHistory: 'The run has had too many messages to keep this request open. The agent can ask again.',
  keyChanged: 'Another run has acted on the same key, so the call is checked again.',
  settled: 'The outcome of the earlier call has been settled.',
  undone: 'A person has undone an earlier action of the run. The agent can ask again.',
  answered: 'The call got its result without running.',
};

/** Each carries the run's context, and Temporal terminates a workflow that sends 4 MB in one task. */
const NOTICES_AT_ONCE = 50;

/**
 * Asks about all of these calls at once. `awaitApproval` keeps the time of the approval that it waits for. If the run
 * `willBeBusy` with other calls meanwhile, an alarm lets the approvals expire on time all the same.
 */
export async function askForApprovals(run: Asking, questions: Question[], { willBeBusy = false } = {}): Promise<void> {
  const waits = questions.map((question) => openApproval(run, question));
  if (waits.length === 0) return;
  if (willBeBusy) {
    for (const timeoutMs of new Set(waits.map(({ call }) => timeoutOf(run, call)))) void expire(run, waits, timeoutMs);
  }
  run.publish();
  const noted = run.note(...waits.map(({ approval }) => ({ type: 'approval' as const, approval })));
  const { notifies, hasOnApprovalClosed } = run.policy;
  // An approval can close before its note is written, so it needs its follower now.
  for (const [index, wait] of hasOnApprovalClosed ? waits.entries() : [])
    wait.follower = noted.then((notes) =>
      run.host.followApproval({ ...run.caller, approval: notes[index]!.approval, notifies }),
    );
  const notes = await noted;
  const approvals = waits.map((wait, index) => (wait.approval = notes[index]!.approval));
  if (notifies && !hasOnApprovalClosed) await notify(run, approvals);
}

/** If a message ends the wait, the approval stays open and has no `outcome`. */
export async function awaitApproval(run: Asking, callId: string): Promise<ApprovalWait> {
  const { host, waits } = run;
  const wait = waits.approvalOf(callId)!;
  const leftMs = Date.parse(wait.approval.expiresAt) - host.now();
  const isOver = () => wait.outcome !== undefined || host.cancelled();
  const hasNews = () => waits.keepsApprovals && run.mailbox.hasNews;
  const summary = `approval of ${codeSpan(wait.call.tool)}`;
  await run.budget.idle(() => host.wait(() => isOver() || hasNews(), leftMs, summary));
  if (!isOver() && hasNews()) return { ...wait };
  const cancelled = { type: 'withdrawn', reason: WITHDRAWN.cancelled } as const;
  await run.inOrder.add(() => closeApproval(run, wait, host.cancelled() ? cancelled : { type: 'expired' }));
  waits.remove(wait);
  return wait;
}

/** Hands an approval to another call, and gives it if it is still open. Call it through `inOrder`. */
export function moveApproval({ waits }: Owners<'waits'>, from: string, callId: string): Approval | undefined {
  const wait = waits.approvalOf(from);
  if (!wait) return undefined;
  wait.call = { ...wait.call, id: callId };
  wait.approval = { ...wait.approval, callId };
  return wait.outcome ? undefined : wait.approval;
}

/** For a call that will not run anyway. */
export async function withdrawApproval(run: Closing, callId: string, reason: string): Promise<void> {
  const wait = run.waits.approvalOf(callId);
  if (!wait) return;
  await run.inOrder.add(() => closeApproval(run, wait, { type: 'withdrawn', reason }));
  run.waits.remove(wait);
}

/** The first outcome stands. Call it through `inOrder`. */
export async function closeApproval(
  run: Closing,
  wait: ApprovalWait,
  outcome: ApprovalOutcome,
  requestId?: string,
): Promise<void> {
  if (wait.outcome) return;
  wait.outcome = outcome;
  run.publish();
  await run.note(decisionNote(run, wait, outcome, requestId));
  if (wait.follower) await tellFollower(wait, outcome);
}

/** This waits for Temporal to take the news, and not for the hook. */
export async function tellFollower({ approval, follower }: ApprovalWait, outcome: ApprovalOutcome): Promise<void> {
  const isApproval = outcome.type === 'approve' || outcome.type === 'edit';
  const approvedBy = approval.approvers && isApproval ? approversAfter(approval, outcome) : approval.approvedBy;
  const tell = await follower;
  await tell?.({ outcome, latest: { callId: approval.callId, approvedBy } });
}

export function decisionNote(
  { host }: Owners,
  wait: ApprovalWait,
  decision: ApprovalOutcome,
  requestId?: string,
): Note {
  const { id, callId, tool, requestedAt } = wait.approval;
  const waitedMs = host.now() - Date.parse(requestedAt);
  return { type: 'decision', approvalId: id, callId, tool, decision, waitedMs, requestId };
}

const timeoutOf = ({ policy }: Owners, call: Call): number => call.approvalTimeoutMs ?? policy.approvalTimeoutMs;

function openApproval(run: Asking, { call, reasons }: Question): ApprovalWait {
  const { host, input } = run;
  const { from, why, explanation, decisions, untrusted } = reasons;
  const approval: Approval = {
    id: newId(host),
    runId: host.runId,
    agent: input.agent,
    callId: call.id,
    tool: call.tool,
    args: call.args,
    ...(host.has('approval-context') && { task: taskOf(input.input), said: call.said }),
    ...(from && { from }),
    // The person who edited the call has approved it. Those who cleared an earlier reason have not seen this one.
    ...(call.approvers &&
      !from && {
        approvers: call.approvers,
        approvedBy: (call.cleared.length === 0 && call.approvedBy) || [],
      }),
    preview: call.preview,
    why,
    ...(untrusted && { untrusted }),
    explanation,
    decisions: run.switches.listsNotHappened ? decisions : decisions.filter((type) => type !== 'not_happened'),
    requestedAt: new Date(host.now()).toISOString(),
    expiresAt: new Date(host.now() + timeoutOf(run, call)).toISOString(),
  };
  const wait: ApprovalWait = { call, reasons, approval };
  run.waits.add(wait);
  return wait;
}

async function expire(run: Asking, all: ApprovalWait[], timeoutMs: number): Promise<void> {
  const waits = all.filter(({ call }) => timeoutOf(run, call) === timeoutMs);
  await run.host.alarm(timeoutMs, () => waits.every(({ outcome }) => outcome));
  for (const wait of waits) await run.inOrder.add(() => closeApproval(run, wait, { type: 'expired' }));
}

/** Nothing waits for the hook, so its failure cannot hold up or lose an approval. */
async function notify({ host, caller }: Owners<'caller'>, approvals: Approval[]): Promise<void> {
  for (const [index, approval] of approvals.entries()) {
    if (index > 0 && index % NOTICES_AT_ONCE === 0) await host.wait(() => false, 1, 'more notices');
    void host.call('holdfast.notify', { ...caller, approval }, { ...NOTIFY, summary: codeSpan(approval.tool) });
  }
}
