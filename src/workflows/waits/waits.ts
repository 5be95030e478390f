import type { Approval, Note } from '../../protocol';
import type { Call } from '../calls/call';
import type { ApprovalReasons } from './approval-reasons';

export type ApprovalOutcome = Extract<Note, { type: 'decision' }>['decision'];

/** It stays in the table after its outcome, until its call takes that. */
export interface ApprovalWait {
  type: 'approval';
  call: Call;
  reasons: ApprovalReasons;
  approval: Approval;
  outcome?: ApprovalOutcome;
}

export type Wait = ApprovalWait;

/** The one table of what a run waits for, oldest first. */
export class Waits {
  private readonly rows = new Set<Wait>();

  add(wait: Wait): void {
    this.rows.add(wait);
  }

  remove(wait: Wait): void {
    this.rows.delete(wait);
  }

  /** The approvals that have no outcome yet. */
  get undecided(): ApprovalWait[] {
    return [...this.rows].filter(({ outcome }) => !outcome);
  }

  get approvals(): Approval[] {
    return this.undecided.map(({ approval }) => approval);
  }

  approvalOf(call: Call): ApprovalWait | undefined {
    return [...this.rows].find((wait) => wait.call === call);
  }
}
