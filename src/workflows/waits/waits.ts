import type { Approval, ApprovalOutcome, EffectRecord, IgnoredBecause, Wait } from '../../protocol';
import type { Call } from '../call';
import type { TellClosing } from '../host/host';

/** Why a call has to wait for a person. */
export interface ReasonsToAsk extends Pick<Approval, 'from' | 'why' | 'explanation' | 'decisions' | 'untrusted'> {
  /** An approval clears these and no others: it does not cover an unknown outcome or a reset that comes after it. */
  names: string[];
  /** The unknown outcome that `happened` is about. */
  earlier?: EffectRecord;
}

/** Why a decision changes nothing. */
export type Refusal = { because: IgnoredBecause; message: string };

/** It stays in the table after its outcome, until its call takes that. */
export interface ApprovalWait {
  /** The call as the person was shown it. */
  call: Call;
  reasons: ReasonsToAsk;
  approval: Approval;
  outcome?: ApprovalOutcome;
  /** Only for an agent with `onApprovalClosed`. */
  follower?: Promise<TellClosing>;
}

/** The one table of what a run waits for, oldest first. */
export class Waits {
  /** How often a shared key has said that its answer no longer holds. */
  keyChanges = 0;
  /** How often in a row a key or a counter has made the run wait. */
  timesBlocked = 0;
  /** `pausesChanged` has come since a held call last asked. */
  havePausesChanged = false;
  /** Set by the first message that leaves approvals open. In older histories, a message has withdrawn them. */
  keepsApprovals = false;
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

  approvalOf(callId: string): ApprovalWait | undefined {
    return [...this.rows].filter(isApproval).find((wait) => wait.call.id === callId);
  }
}

const isApproval = (row: ApprovalWait | Wait): row is ApprovalWait => 'approval' in row;
