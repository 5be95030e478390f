/** Counts who has approved a call. They have to be different people, who approve the same arguments. */
import { type Approval, type Decision, personOf } from '../../protocol';
import type { ApprovalWait, Refusal } from './waits';

export function whyNotAnApprover(
  { approvers, approvedBy = [] }: Approval,
  { type, by = '' }: Decision,
): Refusal | undefined {
  if (!approvers || type !== 'approve') return undefined;
  if (!personOf(by))
    return {
      because: 'not_allowed',
      message: `This call needs ${approvers} approvers, so say who you are with \`by\`.`,
    };
  if (!approvedBy.some((each) => personOf(each) === personOf(by))) return undefined;
  return {
    because: 'already_approved',
    message: `${JSON.stringify(by)} has approved this call already. It needs another person.`,
  };
}

/** An edit voids the approvals before it, and is its author's approval of the new arguments. */
export function approversAfter({ call, approval }: ApprovalWait, { type, by = '' }: Decision) {
  const earlier = type === 'edit' ? [] : (approval.approvedBy ?? []);
  const approvedBy = personOf(by) ? [...earlier, by] : earlier;
  return { approvedBy, areEnough: !call.approvers || approvedBy.length >= call.approvers };
}

/**
 * For a decision that closes its approval. After an edit that too few have approved, the call asks again under a new
 * id, so that nobody approves arguments that they have not seen.
 */
export function recordApprovers(wait: ApprovalWait, decision: Decision): void {
  if (decision.type !== 'approve' && decision.type !== 'edit') return;
  const { call, reasons } = wait;
  const { approvedBy, areEnough } = approversAfter(wait, decision);
  call.approvedBy = approvedBy;
  call.cleared = areEnough ? [...call.cleared, ...reasons.names] : [];
}
