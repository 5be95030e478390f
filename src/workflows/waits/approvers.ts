/** Counts who has approved a call. They have to be different people, who approve the same arguments. */
import { type Approval, type Decision, personOf } from '../../protocol';
import type { Refusal } from './waits';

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
