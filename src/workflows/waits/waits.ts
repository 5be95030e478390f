import type { Approval, IgnoredBecause, Note, Wait } from '../../protocol';
import type { Call } from '../calls/call';
import type { ApprovalReasons } from './approval-reasons';

export type ApprovalOutcome = Extract<Note, { type: 'decision' }>['decision'];

/** Why a decision changes nothing. */
export type Refusal = { because: IgnoredBecause; message: string };

/** It stays in the table after its outcome, until its call takes that. */
export interface ApprovalWait {
  call: Call;
  reasons: ApprovalReasons;
  approval: Approval;
  outcome?: ApprovalOutcome;
}

/** The one table of what a run waits for, oldest first. */
export class Waits {
  /** How often a shared key has said that its answer no longer holds. */
  keyChanges = 0;
  /** By shared state, in a row. */
  timesBlocked = 0;
  private readonly rows = new Set<ApprovalWait | Wait>();

  add(row: ApprovalWait | Wait): void {
    this.rows.add(row);
  }

  remove(row: ApprovalWait | Wait): void {
    this.rows.delete(row);
  }

  get isEmpty(): boolean {
    return this.rows.size === 0;
  }

  /** The approvals that have no outcome yet. */
  get undecided(): ApprovalWait[] {
    return [...this.rows].filter(isApproval).filter(({ outcome }) => !outcome);
  }

  get approvals(): Approval[] {
    return this.undecided.map(({ approval }) => approval);
  }

  /** All but the approvals. */
  get others(): Wait[] {
    return [...this.rows].filter((row): row is Wait => !isApproval(row));
  }

  approvalOf(call: Call): ApprovalWait | undefined {
    return [...this.rows].filter(isApproval).find((wait) => wait.call === call);
  }
}

const isApproval = (row: ApprovalWait | Wait): row is ApprovalWait => 'approval' in row;
