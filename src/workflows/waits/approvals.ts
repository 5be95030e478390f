/** Asks a person about a call, and waits until that has an outcome. */
import { type Approval, type Note, taskOf } from '../../protocol';
import { codeSpan } from '../../text';
import type { Call } from '../calls/call';
import { NOTIFY } from '../policy/schedule';
import type { Run } from '../run/run';
import { approvalReasons } from './approval-reasons';
import { newId } from './wait';
import type { ApprovalOutcome, ApprovalWait } from './waits';

export type ClosedApproval = ApprovalWait & { outcome: ApprovalOutcome };

/** Each carries the run's context, and Temporal terminates a workflow that sends 4 MB in one task. */
const NOTICES_AT_ONCE = 50;

/** Asks at once about each of `calls` that needs it. */
export async function askForApprovals(run: Run, calls: Call[]): Promise<void> {
  const waits = calls.flatMap((call) => openApproval(run, call) ?? []);
  if (waits.length === 0) return;
  // `awaitApproval` keeps the time of one approval. The others expire also while the run is busy with another call.
  if (calls.length > 1) {
    for (const timeoutMs of new Set(waits.map(({ call }) => timeoutOf(run, call)))) void expire(run, waits, timeoutMs);
  }
  run.publish();
  const notes = await run.note(...waits.map(({ approval }) => ({ type: 'approval' as const, approval })));
  const approvals = waits.map((wait, index) => (wait.approval = notes[index]!.approval));
  if (run.policy.notifies) await notify(run, approvals);
}

export async function awaitApproval(run: Run, call: Call): Promise<ClosedApproval> {
  const { host, waits } = run;
  if (!waits.approvalOf(call)) await askForApprovals(run, [call]);
  const wait = waits.approvalOf(call)!;
  const leftMs = Date.parse(wait.approval.expiresAt) - host.now();
  const isOver = () => wait.outcome !== undefined || host.cancelled();
  await run.budget.idle(() => host.wait(isOver, leftMs, `approval of ${codeSpan(call.tool)}`));
  await run.inbox.inTurn(() => closeApproval(run, wait, { type: host.cancelled() ? 'withdrawn' : 'expired' }));
  waits.remove(wait);
  return wait as ClosedApproval;
}

/** For a call that will not run anyway. */
export async function withdrawApproval(run: Run, call: Call): Promise<void> {
  const wait = run.waits.approvalOf(call);
  if (!wait) return;
  await run.inbox.inTurn(() => closeApproval(run, wait, { type: 'withdrawn' }));
  run.waits.remove(wait);
}

/** The first outcome stands. Call it in the inbox's turn. */
export async function closeApproval(
  run: Run,
  wait: ApprovalWait,
  outcome: ApprovalOutcome,
  requestId?: string,
): Promise<void> {
  if (wait.outcome) return;
  wait.outcome = outcome;
  run.publish();
  await run.note(decisionNote(run, wait, outcome, requestId));
}

export function decisionNote({ host }: Run, wait: ApprovalWait, decision: ApprovalOutcome, requestId?: string): Note {
  const { id, callId, tool, requestedAt } = wait.approval;
  const waitedMs = host.now() - Date.parse(requestedAt);
  return { type: 'decision', approvalId: id, callId, tool, decision, waitedMs, requestId };
}

const timeoutOf = ({ policy }: Run, call: Call): number => call.approvalTimeoutMs ?? policy.approvalTimeoutMs;

function openApproval(run: Run, call: Call): ApprovalWait | undefined {
  const { host, input } = run;
  const reasons = approvalReasons(run, call);
  if (!reasons) return undefined;
  const { why, explanation, decisions } = reasons;
  const approval: Approval = {
    id: newId(host),
    runId: host.runId,
    agent: input.agent,
    callId: call.id,
    tool: call.tool,
    args: call.args,
    ...(host.has('approval-context') && { task: taskOf(input.input), said: call.said }),
    // The person who edited the call has approved it. Those who cleared an earlier reason have not seen this one.
    ...(call.approvers && {
      approvers: call.approvers,
      approvedBy: (call.cleared.length === 0 && call.approvedBy) || [],
    }),
    preview: call.preview,
    why,
    explanation,
    decisions,
    requestedAt: new Date(host.now()).toISOString(),
    expiresAt: new Date(host.now() + timeoutOf(run, call)).toISOString(),
  };
  const wait: ApprovalWait = { call, reasons, approval };
  run.waits.add(wait);
  return wait;
}

async function expire(run: Run, all: ApprovalWait[], timeoutMs: number): Promise<void> {
  const waits = all.filter(({ call }) => timeoutOf(run, call) === timeoutMs);
  await run.host.alarm(timeoutMs, () => waits.every(({ outcome }) => outcome));
  for (const wait of waits) await run.inbox.inTurn(() => closeApproval(run, wait, { type: 'expired' }));
}

/** Nothing waits for the hook, so its failure cannot hold up or lose an approval. */
async function notify({ host, caller }: Run, approvals: Approval[]): Promise<void> {
  for (const [index, approval] of approvals.entries()) {
    if (index > 0 && index % NOTICES_AT_ONCE === 0) await host.wait(() => false, 1, 'more notices');
    void host.call('holdfast.notify', { ...caller, approval }, { ...NOTIFY, summary: codeSpan(approval.tool) });
  }
}
