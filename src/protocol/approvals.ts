/** What a person is asked, and can answer. These types are public. */
import type { Json } from './json';

export type DecisionType = 'approve' | 'edit' | 'reject' | 'happened' | 'not_happened';

export type Decision = { by?: string; reason?: string } & (
  | { type: 'approve' | 'reject' }
  | { type: 'edit'; args: Json }
  /** The earlier call with the unknown outcome did happen, with this result. The waiting call does not run. */
  | { type: 'happened'; result: Json }
  /** That earlier call did not happen and no longer can. It holds back no call from now on. */
  | { type: 'not_happened' }
);

/** How an approval has closed. `withdrawn`: the call will not run as it was shown, and `reason` says why. */
export type ApprovalOutcome = Decision | { type: 'expired' | 'withdrawn'; by?: undefined; reason?: string };

/** `requestId` lets a sender find what became of its own signal. */
export type DecideSignal = Decision & { approvalId: string; requestId?: string };

export interface Approval {
  id: string;
  runId: string;
  agent: string;
  callId: string;
  tool: string;
  args: Json;
  /** The start of the run's input. */
  task?: string;
  /** The start of what the model said with the call. */
  said?: string;
  /** It asks the run's own user to confirm the call, and their chat can answer it. Absent when it is for staff. */
  from?: 'user';
  /** How many people have to approve, if more than one. */
  approvers?: number;
  /** Those of them who have. */
  approvedBy?: string[];
  /** What the call would do, such as a diff. */
  preview?: string;
  /** In a listing, large `args` are cut to a string. `run.approvals()` gives them whole. */
  truncated?: boolean;
  why: 'policy' | 'unknown_outcome' | 'reset' | 'repeat' | 'quota' | 'untrusted';
  /**
   * Outside text may have chosen where the call acts. `source` names the first such text in the conversation. `values` are
   * the targets with no trusted origin, and empty if the call names no targets or an edit has replaced them. `firstSeen`
   * is the source that has the value.
   */
  untrusted?: { source: string; values: { value: string; firstSeen?: string }[] };
  /** `why`, as a sentence for the person who decides. */
  explanation: string;
  /** What a person may answer. */
  decisions: DecisionType[];
  /** Why the last edit was refused. */
  problem?: string;
  /** How many newer runs of its thread wait for its run to end. The model has not read their input. */
  queuedBehind?: number;
  requestedAt: string;
  expiresAt: string;
}

export type IgnoredBecause =
  'malformed' | 'not_pending' | 'not_allowed' | 'invalid_edit' | 'unauthorized' | 'already_approved';

/** An approval's `queuedBehind`, as a sentence for the person who decides. */
export const queuedBehindNotice = (count: number): string =>
  count === 1
    ? 'A newer message is queued behind this run. The agent has not read it.'
    : `${count} newer messages are queued behind this run. The agent has not read them.`;
